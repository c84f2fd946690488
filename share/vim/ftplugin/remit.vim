" Settings for remit's policy language. :make checks the file, and fills the quickfix list.

if exists('b:did_ftplugin')
  finish
endif
let b:did_ftplugin = 1

setlocal comments=:# commentstring=#\ %s iskeyword+=- suffixesadd=.pol
setlocal makeprg=remit\ check\ --\ %:S errorformat=%f:%l:%c:\ %m,%-G%.%#

let b:undo_ftplugin = 'setlocal comments< commentstring< iskeyword< suffixesadd< makeprg< errorformat<'
