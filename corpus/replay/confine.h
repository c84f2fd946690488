/* Keeps a case's writes inside its scratch folder. */
#pragma once

#include "base/cleanup.h"

/* From here on, this process and its children can change only what is beneath ROOT. */
must_check int confine_writes(const char *root);

/* 0 if confine_writes can work on this kernel. */
must_check int confine_probe(void);
