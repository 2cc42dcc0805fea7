/* What makes two KernelReports the same row: the kernel, its launch shape and its op. */
#pragma once

#include <glib.h>

int kernel_key_compare(const void *left, const void *right);
gboolean kernel_key_equal(const void *left, const void *right);
guint kernel_key_hash(const void *report);
