#include "demo/all_reduce.h"

#include <sys/socket.h>
#include <unistd.h>

bool tree_open(Tree *tree, int ranks, GError **error)
{
    tree->links = g_new0(TreeLink, ranks);
    for (tree->ranks = 1; tree->ranks < ranks; tree->ranks++) {
        int ends[2];
        if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) != 0)
            return fail_errno(error, "cannot connect %d ranks", ranks);
        tree->links[tree->ranks] = (TreeLink){ends[0], ends[1]};
    }
    return true;
}

void tree_clear(Tree *tree)
{
    for (int rank = 1; rank < tree->ranks; rank++) {
        close(tree->links[rank].child_end);
        close(tree->links[rank].parent_end);
    }
    g_free(tree->links);
    *tree = (Tree){0};
}

static bool put(int fd, const float *values, size_t count)
{
    return send(fd, values, count * sizeof *values, MSG_NOSIGNAL) ==
           (ssize_t)(count * sizeof *values);
}

static bool get(int fd, float *values, size_t count)
{
    return recv(fd, values, count * sizeof *values, MSG_WAITALL) ==
           (ssize_t)(count * sizeof *values);
}

bool tree_all_reduce(const Tree *tree, int rank, float *values, size_t count)
{
    int first_child = 2 * rank + 1, children_end = MIN(first_child + 2, tree->ranks);
    g_autofree float *partial = g_new(float, count);
    for (int child = first_child; child < children_end; child++) {
        if (!get(tree->links[child].parent_end, partial, count))
            return false;
        for (size_t i = 0; i < count; i++)
            values[i] += partial[i];
    }
    int up = tree->links[rank].child_end;
    if (rank && !(put(up, values, count) && get(up, values, count)))
        return false;
    for (int child = first_child; child < children_end; child++)
        if (!put(tree->links[child].parent_end, values, count))
            return false;
    return true;
}
