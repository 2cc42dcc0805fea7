#include "merge/dialect/python.h"

#include "merge/dialect/dialect.h"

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

/* PyTorch cuts off the folder from which a module was imported, which leaves only its name. */
static bool is_pytorch_or_standard(const char *path)
{
    static const char *const prefixes[] = {
        "<",        "torch/",   "contextlib.py", "functools.py", "multiprocessing/",
        "queue.py", "runpy.py", "threading.py"};
    for (size_t i = 0; i < G_N_ELEMENTS(prefixes); i++) {
        if (g_str_has_prefix(path, prefixes[i]))
            return true;
    }
    return owner_of(path) == CODE_FRAMEWORK;
}

static PythonFrame parse_pytorch_frame(const char *name)
{
    const char *end = g_strrstr(name, "): "), *line = end ? memrchr(name, '(', end - name) : NULL;
    if (!line || line + 1 + strspn(line + 1, "0123456789") != end)
        return (PythonFrame){0};
    char *where = g_strndup(name, end - name);
    where[line - name] = ':';
    return (PythonFrame){where, end + strlen("): "), is_pytorch_or_standard(where)};
}

PythonFrame python_frame_parse(const char *name)
{
    if (name[0] != '$')
        return parse_pytorch_frame(name);
    const char *space = strrchr(name, ' ');
    g_autofree char *where = space ? g_strndup(name + 1, space - name - 1) : NULL;
    if (!where || where[0] == '<' || !number_at_end(where, strlen(where)))
        return (PythonFrame){0};
    return (PythonFrame){g_steal_pointer(&where), space + 1};
}

void python_frame_clear(PythonFrame *frame)
{
    g_free(frame->where);
}

bool python_same_file(const char *where, const char *other)
{
    return strncmp(where, other, strcspn(where, ":") + 1) == 0;
}

/* Whether the name has one of those words, in any case and however they are parted. */
static bool has_word(const char *name, const char *const *wanted)
{
    g_autoptr(GString) spaced = g_string_new(NULL);
    for (const char *at = name; *at; at++) {
        if (at != name && g_ascii_isupper(*at) && g_ascii_islower(at[-1]))
            g_string_append_c(spaced, ' ');
        g_string_append_c(spaced, g_ascii_isalpha(*at) ? g_ascii_tolower(*at) : ' ');
    }
    g_auto(GStrv) words = g_strsplit(spaced->str, " ", -1);
    bool any = false;
    for (char **word = words; *word; word++)
        any |= g_strv_contains(wanted, *word);
    return any;
}

bool python_name_suggests_input(const char *name)
{
    static const char *const input[] = {"batch", "batches", "data",   "dataloader", "dataset",
                                        "input", "inputs",  "loader", "prefetch",   NULL};
    /* These work on a batch that is there already. */
    static const char *const compute[] = {"backward", "eval", "forward", "log",   "norm",
                                          "parallel", "save", "step",    "train", NULL};
    return g_str_equal(name, "__next__") || (has_word(name, input) && !has_word(name, compute));
}

bool python_name_suggests_evaluation(const char *name)
{
    static const char *const words[] = {"eval", "evaluate", "evaluation", "predict",    "test",
                                        "val",  "valid",    "validate",   "validation", NULL};
    return has_word(name, words);
}

bool python_name_suggests_reading(const char *name)
{
    static const char *const words[] = {"decode", "download", "fetch", "load",
                                        "read",   "shard",    NULL};
    return has_word(name, words) || python_name_suggests_input(name);
}

bool python_name_suggests_training(const char *name)
{
    static const char *const words[] = {"grad",  "gradient", "gradients", "grads",   "optimizer",
                                        "train", "training", "update",    "updates", NULL};
    return has_word(name, words) && !python_name_suggests_evaluation(name);
}

static const NameRule rules[] = {
    {"$gc collect", MEANING_GARBAGE_COLLECTION, MATCH_WHOLE},
    {"$", MEANING_PYTHON_FRAME},
    {0},
};

const Dialect python_dialect = {.rules = rules};
