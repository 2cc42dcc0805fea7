/* Reading the messages of earlier releases, which lack some of today's fields. */
#pragma once

#include "net/control/control.h"

/* Sets the fields that the sender did not know from what it did say. `in` has been checked. */
void envelope_fill_in_new_fields(Envelope *in);
