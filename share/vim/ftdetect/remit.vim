autocmd BufNewFile,BufRead *.pol setfiletype remit
