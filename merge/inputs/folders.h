/* Which folders hold the capture that a directory stands for. */
#pragma once

#include "merge/inputs/inputs.h"

#define CAUSE_NO_TRACES                                                                            \
    "it holds no traces; pass a run or log directory, or *.xplane.pb files, or PyTorch's *.json"

typedef struct {
    char *path;
    const char *remark; /* why it was not taken, and the next step */
} PassedFolder;

/* The texts are in the arena of the Inputs. */
typedef struct {
    VEC(char *) taken;
    VEC(PassedFolder) passed; /* these hold traces too */
} Folders;

/* Adds the directory itself if it holds traces, else its newest run, else the folders of ranks
 * below it. Where there is none, or a rank's is of no use, it marks an absence. */
void folders_add(Folders *folders, const char *directory, Inputs *inputs);
void folders_clear(Folders *folders);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Folders, folders_clear)
