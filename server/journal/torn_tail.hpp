#pragma once

#include <span>

#include "server/journal/segment.hpp"

namespace holdfast {

// Copies the first of `segments` from `offset`, and all of the others, to a new file called
// torn-tail-N, and removes the oldest such files. Does nothing if the disk is nearly full.
void save_torn_tail(Disk& disk, std::span<const Segment> segments, std::uint64_t offset);

}  // namespace holdfast
