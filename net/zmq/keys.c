#include "net/zmq/keys.h"

#include <sys/stat.h>
#include <zmq.h>

#include "common/file.h"
#include "common/log.h"

#define GROUP "podprof"
#define UTF8_MARK "\xef\xbb\xbf" /* some Windows editors start a file with it */

enum { KEYS_FORMAT = 1, KEY_DIGITS = 40, MAX_KEY_FILE_BYTES = 4096, SHORTEST_SECRET = 16 };

typedef char KeyText[KEY_DIGITS + 1];

const char *key_role_name(KeyRole role)
{
    static const char *const names[] = {"collector", "worker", "operator"};
    return names[role];
}

static char *key_path(const char *directory, KeyRole role)
{
    return g_strdup_printf("%s/%s.key", directory, key_role_name(role));
}

const char *keys_secret(void)
{
    const char *secret = g_getenv(SECRET_VARIABLE);
    return secret && *secret ? secret : NULL;
}

static bool make_pair(const char *shared, KeyRole role, char *public, char *secret, GError **error)
{
    if (!shared)
        return zmq_curve_keypair(public, secret) == 0 ||
               fail_errno(error, "libzmq cannot make CURVE keys");
    /* Kubernetes secrets that were made from files often end in a line break. */
    g_autofree char *text = g_strstrip(g_strdup(shared));
    if (strlen(text) < SHORTEST_SECRET)
        return fail(error,
                    SECRET_VARIABLE " has under %d characters, and could be guessed; "
                                    "`openssl rand -hex 16` makes one",
                    SHORTEST_SECRET);
    g_autoptr(GHmac) hmac = g_hmac_new(G_CHECKSUM_SHA256, (const guchar *)text, strlen(text));
    g_autofree char *purpose =
        g_strdup_printf("podprof key %d %s", KEYS_FORMAT, key_role_name(role));
    uint8_t key[KEY_BYTES];
    g_hmac_update(hmac, (const guchar *)purpose, -1);
    g_hmac_get_digest(hmac, key, &(gsize){sizeof key});
    return zmq_curve_public(public, zmq_z85_encode(secret, key, sizeof key)) == 0 ||
           fail_errno(error, "libzmq cannot make CURVE keys");
}

Keys *keys_derive(const char *shared, KeyRole role, GError **error)
{
    Keys keys = {role};
    for (KeyRole each = 0; each < KEY_ROLE_COUNT; each++) {
        KeyText public, secret;
        if (!make_pair(shared, each, public, secret, error))
            return NULL;
        zmq_z85_decode(keys.public[each], public);
        if (each == role)
            zmq_z85_decode(keys.secret, secret);
    }
    return g_memdup2(&keys, sizeof keys);
}

bool keys_generate(const char *directory, const char *shared, GError **error)
{
    KeyText public[KEY_ROLE_COUNT], secret[KEY_ROLE_COUNT];
    for (KeyRole role = 0; role < KEY_ROLE_COUNT; role++) {
        g_autofree char *path = key_path(directory, role);
        if (g_file_test(path, G_FILE_TEST_EXISTS))
            return fail(error, "%s exists; remove the old keys or choose another directory", path);
        if (!make_pair(shared, role, public[role], secret[role], error))
            return false;
    }
    if (g_mkdir_with_parents(directory, 0700) != 0)
        return fail_errno(error, "cannot make the directory %s", directory);
    for (KeyRole role = 0; role < KEY_ROLE_COUNT; role++) {
        g_autoptr(GKeyFile) file = g_key_file_new();
        g_key_file_set_integer(file, GROUP, "format", KEYS_FORMAT);
        g_key_file_set_string(file, GROUP, "role", key_role_name(role));
        g_key_file_set_string(file, GROUP, "secret", secret[role]);
        for (KeyRole other = 0; other < KEY_ROLE_COUNT; other++)
            g_key_file_set_string(file, GROUP, key_role_name(other), public[other]);
        g_autofree char *text = g_key_file_to_data(file, NULL, NULL);
        g_autofree char *path = key_path(directory, role);
        if (!g_file_set_contents_full(path, text, -1,
                                      G_FILE_SET_CONTENTS_CONSISTENT | G_FILE_SET_CONTENTS_DURABLE,
                                      0600, error))
            return false;
    }
    return true;
}

/* Editors and web forms leave spaces at the ends of lines, and no value ends in one. */
static char *read_text(GKeyFile *file, const char *name)
{
    char *text = g_key_file_get_string(file, GROUP, name, NULL);
    return text ? g_strchomp(text) : NULL;
}

static bool read_key(GKeyFile *file, const char *name, uint8_t *key)
{
    g_autofree char *text = read_text(file, name);
    return text && strlen(text) == KEY_DIGITS && g_str_is_ascii(text) && zmq_z85_decode(key, text);
}

static bool parse(GBytes *contents, Keys *keys)
{
    size_t size;
    const char *text = g_bytes_get_data(contents, &size);
    size_t mark = size >= strlen(UTF8_MARK) && !memcmp(text, UTF8_MARK, strlen(UTF8_MARK))
                      ? strlen(UTF8_MARK)
                      : 0;
    g_autoptr(GKeyFile) file = g_key_file_new();
    if (!size || size > MAX_KEY_FILE_BYTES ||
        !g_key_file_load_from_data(file, text + mark, size - mark, G_KEY_FILE_NONE, NULL))
        return false;
    int format = g_key_file_get_integer(file, GROUP, "format", NULL);
    if (format < 1 || format > KEYS_FORMAT)
        return false;
    g_autofree char *role = read_text(file, "role");
    keys->role = KEY_ROLE_COUNT;
    for (KeyRole other = 0; other < KEY_ROLE_COUNT; other++) {
        if (!read_key(file, key_role_name(other), keys->public[other]))
            return false;
        if (g_strcmp0(role, key_role_name(other)) == 0)
            keys->role = other;
    }
    return keys->role != KEY_ROLE_COUNT && read_key(file, "secret", keys->secret);
}

Keys *keys_load(const char *path, KeyRole role, GError **error)
{
    g_autofree char *file =
        g_file_test(path, G_FILE_TEST_IS_DIR) ? key_path(path, role) : g_strdup(path);
    g_autoptr(GBytes) contents = file_map(file, error);
    g_autofree Keys *keys = g_new0(Keys, 1);
    if (!contents)
        return NULL;
    if (!parse(contents, keys)) {
        fail(error, "%s is not a key file of format %d; `podprof keys DIR` makes them", file,
             KEYS_FORMAT);
        return NULL;
    }
    if ((keys->role == KEY_ROLE_COLLECTOR) != (role == KEY_ROLE_COLLECTOR)) {
        fail(error, "%s is the %s's key; give %s.key", file, key_role_name(keys->role),
             key_role_name(role));
        return NULL;
    }
    struct stat status;
    if (stat(file, &status) == 0 && status.st_mode & S_IROTH)
        log_warning("every user can read the secret key in %s; run chmod 600 on it", file);
    return g_steal_pointer(&keys);
}
