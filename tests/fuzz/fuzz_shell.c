/* Any line splits into commands that stand in it, and any text, once quoted, is one word. */
#include "base/text.h"
#include "corpus/shell.h"
#include "tests/fuzz/fuzz.h"

static void check_quoting(struct arena *arena, const char *text)
{
    cleanup_buf struct buf quoted = { 0 };

    buf_add_str(&quoted, "echo ");
    shell_quote(&quoted, text);
    struct shell_line line = shell_parse(arena, quoted.data);
    REQUIRE(!line.unparsed && !line.substitutes && !line.redirects && line.commands.count == 1);
    REQUIRE(line.commands.items[0].words.count == 2);
    REQUIRE(str_equal(line.commands.items[0].words.items[1].value, text));
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    cleanup_free char *text = strndup((const char *)data, size);
    cleanup_arena struct arena arena = { 0 };

    REQUIRE(text);
    struct shell_line line = shell_parse(&arena, text);
    foreach (command, &line.commands) {
        REQUIRE(command->assignments <= command->words.count && command_program(command));
        REQUIRE(!command->substituted || line.substitutes);
        REQUIRE(line.substitutes || strstr(text, command->source));
        foreach (word, &command->words)
            REQUIRE(strstr(command->source, word->source));
    }
    check_quoting(&arena, text);
    return 0;
}
