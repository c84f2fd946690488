#include "policy-lang/program.h"

#include "base/input.h"
#include "base/path.h"
#include "base/text.h"
#include "policy-lang/bounds.h"
#include "policy-lang/expand.h"
#include "policy-lang/suggest.h"

static bool find_preset(const char *name, struct policy_file *ret)
{
    for (const struct embedded_file *preset = embedded_presets; preset->name; preset++)
        if (str_equal(preset->name, name)) {
            *ret = (struct policy_file){ .path = preset->name,
                                         .bytes = preset->bytes,
                                         .size = preset->size,
                                         .is_preset = true };
            return true;
        }
    return false;
}

static const char *suggest_preset(const char *name, struct arena *arena, const char *otherwise)
{
    struct suggestion suggestion = { .word = name };

    for (const struct embedded_file *preset = embedded_presets; preset->name; preset++)
        suggestion_offer(&suggestion, preset->name);
    return suggestion_text(&suggestion, arena, otherwise);
}

static int read_path(const char *path, size_t limit, struct arena *arena, struct policy_file *ret)
{
    cleanup_buf struct buf bytes = { 0 };
    struct stat status;

    int r = input_read(path, limit, &bytes, &status);
    if (r < 0)
        return r;
    *ret = (struct policy_file){
        .path = path, .bytes = arena_copy_buf(arena, &bytes), .size = bytes.size, .status = status
    };
    return arena_status(arena);
}

int policy_file_read(const char *name, size_t limit, struct arena *arena, struct policy_file *ret,
                     struct diag *diag)
{
    if (find_preset(name, ret))
        return 0;

    int r = read_path(name, limit, arena, ret);
    if (r < 0)
        return diag_error(diag, r, "cannot read the policy %s: %s%s", name,
                          input_failure(r, limit).text,
                          r == -ENOENT ? suggest_preset(name, arena, "") : "");
    return 0;
}

static bool same_file(const struct policy_file *a, const struct policy_file *b)
{
    if (a->is_preset || b->is_preset)
        return a->is_preset == b->is_preset && str_equal(a->path, b->path);
    return a->status.st_dev == b->status.st_dev && a->status.st_ino == b->status.st_ino;
}

static const struct document *find_document(const struct program *program,
                                            const struct policy_file *file)
{
    foreach (document, &program->documents)
        if (same_file(&(*document)->file, file))
            return *document;
    return NULL;
}

static const struct document *add_document(struct program *program, const struct policy_file *file,
                                           const char *name)
{
    struct arena *arena = program->report.arena;
    struct document *document = arena_array(arena, 1, sizeof(*document));

    if (!document)
        return NULL;
    document->file = *file;
    document->source = (struct source){ file->path, name, file->bytes, file->size,
                                        (unsigned)program->documents.count };
    if (file->size > SOURCE_BYTES_MAX)
        report_error(&program->report, (struct span){ &document->source, 0, 0, 1 },
                     "the file is larger than %zu bytes", SOURCE_BYTES_MAX);
    else
        document->syntax = syntax_parse(&document->source, &program->report);
    foreach (statement, &document->syntax.statements)
        if (statement->type == STATEMENT_LET && document->constants.count >= CONSTANTS_MAX)
            report_error(&program->report, statement->name->span, "a file may have %d constants",
                         CONSTANTS_MAX);
        else if (statement->type == STATEMENT_LET)
            list_add(arena, &document->constants, statement);
    list_add(arena, &program->documents, document);
    return document;
}

static const struct document *use_preset(struct program *program, const struct token *name)
{
    struct policy_file file;

    if (!find_preset(name->text, &file)) {
        report_error(&program->report, name->span, "there is no preset `%s`%s", name->text,
                     suggest_preset(name->text, program->report.arena,
                                    "; a file's name goes in double quotes"));
        return NULL;
    }
    const struct document *known = find_document(program, &file);
    return known ? known : add_document(program, &file, file.path);
}

/* A relative name starts at the folder of the file that holds it; from a pipe, at this one. */
static const char *locate(const struct program *program, const struct document *user,
                          const char *name)
{
    struct arena *arena = program->report.arena;
    const char *path = user->file.path;
    char resolved[PATH_MAX];

    if (str_after(name, "~/") && program->home)
        return arena_printf(arena, "%s%s", program->home, name + 1);
    if (name[0] == '/' || !S_ISREG(user->file.status.st_mode))
        return name;
    /* One file has one meaning, whichever link led to it. */
    if (readlink(path, resolved, sizeof(resolved)) >= 0 && path_canonical(path, resolved) == 0)
        path = resolved;
    return arena_printf(arena, "%.*s%s", (int)(path_last(path) - path), path, name);
}

static const struct document *use_file(struct program *program, const struct document *user,
                                       const struct token *token)
{
    struct arena *arena = program->report.arena;
    const char *name = expand_prose(token, arena);
    struct policy_file file = { .path = locate(program, user, name) };
    const struct document *document = NULL;

    if (stat(file.path, &file.status) == 0)
        document = find_document(program, &file);
    if (S_ISFIFO(file.status.st_mode)) {
        report_error(&program->report, token->span, "cannot use %s: it is a pipe", file.path);
        return NULL;
    }
    int r = document ? 0 : read_path(file.path, SOURCE_BYTES_MAX, arena, &file);
    if (r < 0) {
        struct policy_file preset;

        report_error(&program->report, token->span, "cannot read %s: %s%s", file.path,
                     input_failure(r, SOURCE_BYTES_MAX).text,
                     find_preset(name, &preset) ? "; a preset's name takes no quotes"
                     : strchr(name, '$')        ? "; `use` takes no variables"
                                                : "");
        return NULL;
    }
    list_add(arena, &program->files, file);
    return document ? document
                    : add_document(program, &file, name[0] == '/' ? path_last(name) : name);
}

static bool may_use(struct program *program, size_t user, const struct document *document,
                    const struct token *name)
{
    const struct unit *units = program->units.items;

    for (size_t i = user;; i = units[i].parent) {
        if (units[i].document == document) {
            report_error(&program->report, name->span,
                         "this makes a cycle: %s ends up using itself", document->source.path);
            return false;
        }
        if (i == 0)
            break;
    }
    if (units[user].depth < USE_DEPTH_MAX && program->units.count <= USES_MAX)
        return true;
    report_error(&program->report, name->span,
                 "a policy may follow %d `use` statements, nested %d deep", USES_MAX,
                 USE_DEPTH_MAX);
    return false;
}

static void add_unit(struct program *program, struct unit unit)
{
    size_t index = program->units.count;

    list_add(program->report.arena, &program->units, unit);
    if (program->units.count == index)
        return;
    foreach (use, &unit.document->syntax.statements) {
        /* Each that fails can cost a whole file's reading, and the load has failed already. */
        if (use->type != STATEMENT_USE || program->report.errors >= MESSAGES_SHOWN_MAX)
            continue;

        const struct document *used = use->name->type == TOKEN_WORD
                                          ? use_preset(program, use->name)
                                          : use_file(program, unit.document, use->name);
        if (used && may_use(program, index, used, use->name))
            add_unit(program, (struct unit){ used, use, index, 0, unit.depth + 1 });
    }
    program->units.items[index].end = program->units.count;
}

void program_load(struct program *program, const struct policy_file *file)
{
    bool has_name = file->is_preset || S_ISREG(file->status.st_mode);
    const struct document *document =
        add_document(program, file, has_name ? path_last(file->path) : "pipe");

    if (document)
        add_unit(program, (struct unit){ .document = document });
}
