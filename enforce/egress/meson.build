# What links into remit itself, and so must not need OpenSSL. The rest is in proxy/.
enforce_egress_sources = files('egress.c', 'pin.c', 'secret_source.c')
