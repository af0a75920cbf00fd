#pragma once

#include "Branches.h"
#include "Turns.h"

/// The references for `--verify`. Each throws `std::runtime_error` at the first thing that is wrong.
namespace divergence {

/// Whichever forms stall, turns are taken in order with none left out, and every item acts or gives up. With barriers
/// they all act.
void check_turns(const Outcomes& outcomes, Form form, bool descending);

/// Works out a sample of the results, from every branch, in one plain loop.
void check_branches(const Branches& branches, Branching branching);

} // namespace divergence
