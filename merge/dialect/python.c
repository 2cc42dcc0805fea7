#include "merge/dialect/python.h"

typedef enum { CODE_FRAMEWORK, CODE_PACKAGE, CODE_OWN } CodeOwner;

static CodeOwner owner_of(const char *path)
{
    static const char *const roots[] = {"site-packages/", "dist-packages/", "third_party/py/"};
    static const char *const frameworks[] = {
        "absl/",  "equinox/", "flax/",       "haiku/",    "jax/",   "jaxlib/",
        "keras/", "optax/",   "tensorflow/", "tf_keras/", "torch/", "torch_xla/",
    };
    const char *package = NULL;
    for (size_t i = 0; i < G_N_ELEMENTS(roots) && !package; i++) {
        const char *root = g_strrstr(path, roots[i]);
        package = root ? root + strlen(roots[i]) : NULL;
    }
    if (!package)
        return path[0] == '<' || strstr(path, "/lib/python3") || strstr(path, "/jax/_src/") ||
                       strstr(path, "tensorflow/python/")
                   ? CODE_FRAMEWORK
                   : CODE_OWN;
    for (size_t i = 0; i < G_N_ELEMENTS(frameworks); i++) {
        if (g_str_has_prefix(package, frameworks[i]))
            return CODE_FRAMEWORK;
    }
    return CODE_PACKAGE;
}

/* The colon before the digits at the end of the first `size` bytes, or NULL. */
static char *number_at_end(char *text, size_t size)
{
    char *colon = memrchr(text, ':', size);
    size_t digits = colon ? strspn(colon + 1, "0123456789") : 0;
    return digits && colon + 1 + digits == text + size ? colon : NULL;
}

/* Cuts off the column. False if the frame lacks a file or a line. */
static bool keep_file_and_line(char *frame)
{
    char *last = number_at_end(frame, strlen(frame));
    char *before = last ? number_at_end(frame, last - frame) : NULL;
    if (before)
        *last = '\0';
    const char *line = before ?: last;
    return line && line != frame && line[1] != '0';
}

char *python_user_line(Arena *arena, Wire stack)
{
    if (wire_done(&stack))
        return "";
    g_autofree char *text = g_utf8_make_valid((const char *)stack.at, wire_size(stack));
    const char *best = "";
    CodeOwner best_owner = CODE_FRAMEWORK;
    for (char *rest = text, *frame; best_owner != CODE_OWN && (frame = strsep(&rest, "\n"));) {
        CodeOwner owner = keep_file_and_line(frame) ? owner_of(frame) : CODE_FRAMEWORK;
        if (owner > best_owner) {
            best = frame;
            best_owner = owner;
        }
    }
    return arena_strdup(arena, best);
}
