/* Tables as RFC 4180 CSV in which no text can run as a spreadsheet formula. */
#pragma once

#include "proto/message.h"

/* One line per message, under a header of field names. A sub-message's fields become columns
 * named FIELD_SUBFIELD, and a repeated number becomes 1x2x3. */
void csv_write(FILE *stream, const ProtobufCMessageDescriptor *type, void *const *rows,
               size_t count);
