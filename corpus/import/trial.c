#include "corpus/import/trial.h"

#include <string.h>

#include "compiler/bundle.h"

bool statement_compiles(const char *statement)
{
    const struct policy_file file = { .path = "import",
                                      .bytes = statement,
                                      .size = strlen(statement) };
    cleanup_arena struct arena arena = { 0 };
    struct program program = { .report.arena = &arena };
    cleanup_diag struct diag unused = { 0 };
    struct bundle bundle;

    return bundle_load(&file, &program, &bundle, &unused) == 0;
}
