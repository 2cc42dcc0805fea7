#include "worker/host/process.h"

#include <stdio.h>

#include "net/endpoint.h"
#include "net/tcp.h"

#define CGROUP_ROOT "/sys/fs/cgroup"

char *proc_read(const char *path_format, ...)
{
    va_list arguments;
    va_start(arguments, path_format);
    g_autofree char *path = g_strdup_vprintf(path_format, arguments);
    va_end(arguments);
    char *text;
    return g_file_get_contents(path, &text, NULL, NULL) ? text : g_strdup("");
}

/* The port of the first address that is this host's, else 0. */
static unsigned local_port(const char *addresses)
{
    g_auto(GStrv) list = g_strsplit(addresses, " ", 0);
    for (char **address = list; *address; address++) {
        g_autoptr(TcpAddresses) found = tcp_resolve(*address, NULL);
        for (const TcpAddresses *each = found; each; each = each->ai_next) {
            /* IPv6 keeps its port in the same place. */
            if (endpoint_is_own(each))
                return ntohs(((struct sockaddr_in *)each->ai_addr)->sin_port);
        }
    }
    return 0;
}

/* Maps each wanted listener's name in /proc/PID/fd to its port. */
static void find_sockets(const char *table, GHashTable *pid_by_port, GHashTable *port_by_socket)
{
    enum { LISTENING = 0x0a };
    FILE *file = fopen(table, "re");
    if (!file)
        return;
    g_autofree char *line = NULL;
    size_t capacity = 0;
    while (getline(&line, &capacity, file) > 0) {
        unsigned port, state;
        unsigned long inode;
        if (sscanf(line, "%*s %*[^:]:%x %*s %x %*s %*s %*s %*s %*s %lu", &port, &state, &inode) !=
            3)
            continue;
        if (state != LISTENING) /* listeners come first, and the rest can be very many */
            break;
        if (g_hash_table_contains(pid_by_port, GUINT_TO_POINTER(port)))
            g_hash_table_insert(port_by_socket, g_strdup_printf("socket:[%lu]", inode),
                                GUINT_TO_POINTER(port));
    }
    fclose(file);
}

/* Forked data loaders inherit the socket too; /proc lists their parent first. */
static void claim_sockets(pid_t pid, GHashTable *pid_by_port, GHashTable *port_by_socket)
{
    g_autofree char *path = g_strdup_printf("/proc/%d/fd", pid);
    g_autoptr(GDir) dir = g_dir_open(path, 0, NULL);
    for (const char *fd; dir && (fd = g_dir_read_name(dir));) {
        g_autofree char *link = g_build_filename(path, fd, NULL);
        g_autofree char *name = g_file_read_link(link, NULL);
        void *port = name ? g_hash_table_lookup(port_by_socket, name) : NULL;
        if (port) {
            g_hash_table_insert(pid_by_port, port, GINT_TO_POINTER(pid));
            g_hash_table_remove(port_by_socket, name);
        }
    }
}

pid_t *process_find_listeners(const char *const *addresses)
{
    size_t count = g_strv_length((char **)addresses);
    g_autofree unsigned *ports = g_new(unsigned, count);
    g_autoptr(GHashTable) pid_by_port = g_hash_table_new(NULL, NULL);
    for (size_t i = 0; i < count; i++) {
        ports[i] = local_port(addresses[i]);
        g_hash_table_insert(pid_by_port, GUINT_TO_POINTER(ports[i]), NULL);
    }
    g_autoptr(GHashTable) port_by_socket =
        g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    find_sockets("/proc/net/tcp", pid_by_port, port_by_socket);
    find_sockets("/proc/net/tcp6", pid_by_port, port_by_socket);

    g_autoptr(GDir) proc = g_dir_open("/proc", 0, NULL);
    for (const char *name;
         proc && g_hash_table_size(port_by_socket) && (name = g_dir_read_name(proc));)
        if (g_ascii_isdigit(*name))
            claim_sockets(g_ascii_strtoll(name, NULL, 10), pid_by_port, port_by_socket);

    pid_t *pids = g_new(pid_t, count);
    for (size_t i = 0; i < count; i++)
        pids[i] = GPOINTER_TO_INT(g_hash_table_lookup(pid_by_port, GUINT_TO_POINTER(ports[i])));
    return pids;
}

/* Lines read ID:CONTROLLERS:PATH. Version 1 names the controller, and comes before version 2. */
char **process_cpu_groups(pid_t pid)
{
    g_autofree char *text = proc_read("/proc/%d/cgroup", pid);
    g_autoptr(GRegex) pattern =
        g_regex_new("^\\d+:(|(?:[^:]*,)?cpu(?:,[^:]*)?):(/.*)$", G_REGEX_MULTILINE, 0, NULL);
    g_autoptr(GMatchInfo) match = NULL;
    GPtrArray *groups = g_ptr_array_new();
    if (g_regex_match(pattern, text, 0, &match)) {
        g_autofree char *controllers = g_match_info_fetch(match, 1);
        g_autofree char *path = g_match_info_fetch(match, 2);
        /* A path through ".." lies outside our cgroup namespace. */
        char *end = strstr(path, "/..") ? NULL : path + (path[1] ? strlen(path) : 0);
        for (; end; end = strrchr(path, '/')) {
            *end = '\0';
            g_ptr_array_add(groups, g_build_filename(CGROUP_ROOT, controllers, path, NULL));
        }
    }
    g_ptr_array_add(groups, NULL);
    return (char **)g_ptr_array_free(groups, false);
}
