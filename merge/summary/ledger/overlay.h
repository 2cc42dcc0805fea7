#pragma once

#include "merge/summary/ledger/host_lane.h"

/* Gives `base` the labels of `over` for their time. `over` is in order of start. */
void host_pieces_overlay(HostPieces *base, const HostPieces *over);
