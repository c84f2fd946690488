/* How remit hands `corpus` and `import` over to remit-corpus. */
#pragma once

/* The variable that holds remit's own path, under which the cases are replayed. */
#define REMIT_PROGRAM_VARIABLE "REMIT_PROGRAM"
