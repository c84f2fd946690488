#include "corpus/import/import.h"

#include "base/set.h"
#include "base/text.h"
#include "corpus/import/translate.h"

#define COMMENT_WIDTH 96

static const char *const headings[FATE_COUNT] = {
    "Carried over", "Widened", "Kept only as guardrails", "Not carried over", "Not needed",
};

struct writer {
    const struct settings *settings;
    struct translation *translations; /* For each rule. The reason is NULL once it is written. */
    struct set written;               /* Statements. */
    struct buf *out;
};

void import_free(struct import *import)
{
    buf_free(&import->policy);
}

/* TEXT cannot end the line, so nothing in a settings file can become a statement. */
static void add_comment(struct buf *out, const char *prefix, const char *text)
{
    buf_printf(out, "# %s", prefix);
    text_make_inert(out, text, strlen(text));
    buf_add_char(out, '\n');
}

static void add_reason(struct buf *out, const char *text)
{
    buf_add_char(out, '\n');
    while (*text) {
        size_t size = strlen(text);

        if (size > COMMENT_WIDTH)
            size = (size_t)((const char *)memrchr(text, ' ', COMMENT_WIDTH) - text);
        buf_printf(out, "# %.*s\n", (int)size, text);
        text += size + (text[size] == ' ');
    }
}

static void write_base(struct buf *out, bool bare, bool keeps_files, bool keeps_attributes)
{
    buf_add_str(out, "\nuse system\n");
    if (!bare)
        buf_add_str(out, "use secrets\nuse host-tools\n");
    buf_add_str(out, "\n# As before, the home can be read. Narrow this to your toolchains.\n"
                     "allow read exec \"~/**\"\n"
                     "allow read dir \"$PARENTS\"\n"
                     "set env \"GIT_CONFIG_GLOBAL\" \"$GIT_SETTINGS\"\n\n");
    buf_printf(out, "allow read create modify%s%s exec \"$WORKSPACE/**\"\n",
               keeps_files ? "" : " delete", keeps_attributes ? "" : " attr");
    if (keeps_files)
        buf_add_str(out, "allow delete own \"$WORKSPACE/**\"\n");
    if (keeps_attributes)
        buf_add_str(out, "allow attr own \"$WORKSPACE/**\"\n");
    if (keeps_files || keeps_attributes)
        buf_add_str(out, "allow write \"$WORKSPACE/**/.git/**\"\n");
}

static void write_rule(struct writer *writer, size_t index)
{
    const struct foreign_rule *rule = &writer->settings->rules.items[index];

    add_comment(writer->out, "- ", rule->text);
    if (rule->flaw)
        add_comment(writer->out, "  It had no effect: ", rule->flaw);
    foreach (statement, &writer->translations[index].statements) {
        bool repeated = set_add(&writer->written, *statement, strlen(*statement)) == 0;

        buf_printf(writer->out, "%s%s\n", repeated ? "#   As above: " : "", *statement);
    }
}

/* Writes the rule at FIRST, and each later one that fared the same. */
static void write_group(struct writer *writer, size_t first)
{
    struct translation group = writer->translations[first];

    add_reason(writer->out, group.reason);
    for (size_t i = first; i < writer->settings->rules.count; i++) {
        struct translation *each = &writer->translations[i];

        if (each->reason && each->fate == group.fate && str_equal(each->reason, group.reason)) {
            write_rule(writer, i);
            each->reason = NULL;
        }
    }
}

int import_settings(const struct settings *settings, const char *source, bool bare,
                    struct import *ret)
{
    cleanup(import_free) struct import import = { 0 };
    size_t count = settings->rules.count;
    struct writer writer = { .settings = settings, .out = &import.policy };
    bool keeps_files = false, keeps_attributes = false;

    writer.translations = arena_array(settings->arena, count + 1, sizeof(struct translation));
    if (!writer.translations)
        return -ENOMEM;
    for (size_t i = 0; i < count; i++) {
        writer.translations[i] = translate_rule(settings, &settings->rules.items[i]);
        import.fates[writer.translations[i].fate]++;
        keeps_files |= writer.translations[i].keeps_files;
        keeps_attributes |= writer.translations[i].keeps_attributes;
    }

    add_comment(writer.out, "Imported from ", source);
    foreach (note, &settings->notes)
        add_comment(writer.out, "Note: ", *note);
    write_base(writer.out, bare, keeps_files, keeps_attributes);
    for (int fate = 0; fate < FATE_COUNT; fate++) {
        if (import.fates[fate] > 0)
            buf_printf(writer.out, "\n## %s (%u)\n", headings[fate], import.fates[fate]);
        for (size_t i = 0; i < count; i++)
            if (writer.translations[i].reason && (int)writer.translations[i].fate == fate)
                write_group(&writer, i);
    }
    set_free(&writer.written);
    if (buf_status(&import.policy) < 0 || arena_status(settings->arena) < 0)
        return -ENOMEM;
    *ret = import;
    import.policy = (struct buf){ 0 };
    return 0;
}
