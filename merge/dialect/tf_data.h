/* What tf.data's names say about a pipeline. An iterator is named by the stages from the root down
 * to it, like Iterator::Prefetch::Map::TFRecord. */
#pragma once

#include <stdbool.h>

#include "merge/dialect/meaning.h"

typedef enum {
    ITERATOR_INNER,         /* also any op that is no iterator */
    ITERATOR_ROOT,          /* the stage that the program asks for elements */
    ITERATOR_DEVICE_SOURCE, /* shows that its parent is the root of a pipeline on a device */
} IteratorPlace;

IteratorPlace tf_data_iterator_place(const OpName *op);
bool tf_data_iterator_reads_files(const char *iterator);
/* Whether a stage on the way to it asks for elements before they are needed. */
bool tf_data_iterator_runs_ahead(const char *iterator);
/* Whether the iterator only hands on what earlier stages made, so that all its time is waiting. */
bool tf_data_iterator_only_waits(const char *iterator);
/* Whether one stage, like ParallelMapV2, works on threads of its own. */
bool tf_data_stage_is_async(const char *stage);
