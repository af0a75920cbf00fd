// What happens when the work items of one group do different things.

// Taking turns
// ------------
// One group's items take turns through a shared variable, in four forms of loop. OpenCL promises progress only to the
// form with barriers. The others can wait for ever for an item that is not running, so each gives up after `spins`
// tries. The variable is only touched by atomics, which no compiler may move out of a loop.

typedef struct {
    uint ticket;  // How many items had acted before this one, plus one. It stays 0 if this one never did.
    uint gave_up; // Its loop ended because it had used all its tries.
} Outcome;

typedef struct {
    uint turn, tickets;
} Shared;

// Returns the item's place in the order of turns.
uint begin(volatile local Shared* shared, uint descending) {
    if (get_local_id(0) == 0) shared->turn = shared->tickets = 0;
    barrier(CLK_LOCAL_MEM_FENCE);
    return descending ? get_local_size(0) - 1 - get_local_id(0) : get_local_id(0);
}

uint whose_turn(volatile local Shared* shared) {
    return atomic_or(&shared->turn, 0);
}

// Takes a ticket, and passes the turn on.
uint act(volatile local Shared* shared) {
    const uint ticket = atomic_inc(&shared->tickets) + 1;
    mem_fence(CLK_LOCAL_MEM_FENCE);
    atomic_inc(&shared->turn);
    return ticket;
}

void finish(global Outcome* outcomes, uint ticket, bool gave_up) {
    outcomes[get_local_id(0)].ticket = ticket;
    outcomes[get_local_id(0)].gave_up = gave_up;
}

// In lockstep, the item whose turn has come waits at the end of the loop for those that wait for it.
kernel void wait_then_act(uint descending, uint spins, global Outcome* outcomes) {
    local Shared shared;
    const uint mine = begin(&shared, descending);
    uint tries = 0;
    while (tries < spins && whose_turn(&shared) != mine) ++tries;
    finish(outcomes, tries < spins ? act(&shared) : 0, tries == spins);
}

// The usual cure, which a compiler is free to turn back into the first form.
kernel void act_then_leave(uint descending, uint spins, global Outcome* outcomes) {
    local Shared shared;
    const uint mine = begin(&shared, descending);
    uint ticket = 0;
    for (uint tries = 0; tries < spins && ticket == 0; ++tries) {
        if (whose_turn(&shared) == mine) ticket = act(&shared);
    }
    finish(outcomes, ticket, ticket == 0);
}

// No item leaves before the last has acted. That suits lockstep, but not a device that runs the items one by one.
kernel void act_and_stay(uint descending, uint spins, global Outcome* outcomes) {
    local Shared shared;
    const uint mine = begin(&shared, descending);
    uint ticket = 0;
    uint tries = 0;
    for (; tries < spins; ++tries) {
        const uint turn = whose_turn(&shared);
        if (turn == get_local_size(0)) break;
        if (turn == mine) ticket = act(&shared);
    }
    finish(outcomes, ticket, tries == spins);
}

kernel void act_between_barriers(uint descending, uint spins, global Outcome* outcomes) {
    local Shared shared;
    const uint mine = begin(&shared, descending);
    uint ticket = 0;
    for (uint round = 0; round < get_local_size(0); ++round) {
        if (whose_turn(&shared) == mine) ticket = act(&shared);
        barrier(CLK_LOCAL_MEM_FENCE);
    }
    finish(outcomes, ticket, ticket == 0);
}

// Branching
// ---------
// Each item stirs a number in one of `paths` loops, which cost the same. `run` neighbours take the same one.

#define PATH(path)                                                        \
    case path:                                                            \
        for (uint step = 0; step < steps; ++step) {                       \
            x = (x ^ x >> (9 + path)) * (0x9e3779b1u + 2 * path) + step; \
        }                                                                 \
        break;

kernel void branch(uint paths, uint run, uint steps, global uint* results) {
    const uint item = get_global_id(0);
    uint x = item;
    switch (item / run % paths) {
        PATH(0) PATH(1) PATH(2) PATH(3) PATH(4) PATH(5) PATH(6) PATH(7)
    }
    results[item] = x;
}
