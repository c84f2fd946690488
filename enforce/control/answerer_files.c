#include "enforce/control/answerer_files.h"

#include <sys/stat.h>

#include "base/array.h"
#include "base/path.h"
#include "base/text.h"

static int add_if_file(struct answerer_files *files, const char *directory, const char *name)
{
    char joined[PATH_MAX];
    const char *path = directory ? joined : name;
    struct stat found;

    if ((directory && path_join(directory, name, joined) < 0) || stat(path, &found) < 0 ||
        !S_ISREG(found.st_mode))
        return 0;
    if (array_reserve(&files->paths, &files->capacity, files->count + 1) < 0)
        return -ENOMEM;
    files->paths[files->count] = strdup(path);
    return files->paths[files->count++] ? 0 : -ENOMEM;
}

static int add_word(struct answerer_files *files, const char *word, const char *home)
{
    const char *in_home = str_after(word, "~/") ? str_after(word, "~/") : str_after(word, "$HOME/");
    const char *search = getenv("PATH");
    int r = in_home ? add_if_file(files, home, in_home) : add_if_file(files, NULL, word);

    if (r < 0 || !search || strchr(word, '/'))
        return r;
    cleanup_free char *directories = strdup(search);
    char *rest = NULL;
    if (!directories)
        return -ENOMEM;
    for (char *each = strtok_r(directories, ":", &rest); r == 0 && each;
         each = strtok_r(NULL, ":", &rest))
        r = add_if_file(files, each, word);
    return r;
}

int answerer_files_find(const char *command, const char *home, struct answerer_files *ret)
{
    cleanup_buf struct buf word = { 0 };
    char quote = '\0';

    for (const char *at = command;; at++) {
        if (!*at || (!quote && strchr(" \t\n;&|<>()", *at))) {
            int r = word.failed ? -ENOMEM : word.size > 0 ? add_word(ret, word.data, home) : 0;
            if (r < 0 || !*at)
                return r;
            buf_truncate(&word, 0);
        } else if (*at == quote || (!quote && (*at == '"' || *at == '\''))) {
            quote = (char)(quote ? '\0' : *at);
        } else {
            at += *at == '\\' && !quote && at[1];
            buf_add_char(&word, *at);
        }
    }
}

void answerer_files_free(struct answerer_files *files)
{
    for (size_t i = 0; i < files->count; i++)
        free(files->paths[i]);
    free(files->paths);
}
