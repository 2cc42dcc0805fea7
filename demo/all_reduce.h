/* An all-reduce between processes: sums go up a binary tree of sockets, and the total comes down.
 */
#pragma once

#include "common/error.h"

/* links[rank] joins a rank above 0 to its parent, (rank - 1) / 2. */
typedef struct {
    int child_end, parent_end;
} TreeLink;

typedef struct {
    int ranks;
    TreeLink *links;
} Tree;

/* Call before forking the ranks. Clear the tree whatever the result. */
bool tree_open(Tree *tree, int ranks, GError **error);
void tree_clear(Tree *tree);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Tree, tree_clear)

/* Replaces `values` with their sum over all ranks. Blocks until all have called it. */
bool tree_all_reduce(const Tree *tree, int rank, float *values, size_t count);
