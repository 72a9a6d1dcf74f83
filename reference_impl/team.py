"""A tree's threads work as a team: one leads, and posts each step's other shares to the rest.

A tree has hundreds of short steps. Starting a parallel loop for each would take longer than many
of them do, so the threads are started once a tree, and wait at their mailboxes. A share that its
thread has not begun when the leader is free falls to the leader, so a team never waits for a thread
that the system has not started. What a share computes does not depend on who takes it.

A `team` is an array with a row a thread: its mailbox's state, the step, and the step's arguments.
"""

from typing import Any

import numpy as np
from numba import prange

from reference_impl import jit
from reference_impl.arrays import Integers, aligned_zeros
from reference_impl.jit import atomic_load, atomic_store, call, compare_and_swap, signed, yield_core

ROW_LENGTH = 16  # two cache lines, so that no thread's waiting disturbs another's mailbox
EMPTY, POSTED, TAKEN, DONE, DISMISSED = range(5)
# The steps. Those of rounding come first.
FIND_LARGEST, COUNT_SMALL, ROUND, BUILD, FINISH, SEARCH, SEPARATE, COPY_BACK = range(8)
SPINS_BEFORE_YIELDING = 2000


def new_team(n_threads: int) -> Integers:
    """Thread 0 leads. Every scheduler starts a loop's first turn first, so none waits in vain."""
    return aligned_zeros((n_threads, ROW_LENGTH), np.int64)


@jit.spliced
def run_team(team: Integers, leader: Any, assistant: Any) -> None:
    """Start the threads on two kernels that `jit.bind` made, until the leader's returns."""
    convene(team)
    for thread in prange(len(team)):
        if thread:
            call(assistant, signed(thread))
        else:
            call(leader, signed(thread))
            dismiss(team)


@jit.inlined
def convene(team: Integers) -> None:
    """Empty the mailboxes, before the threads start."""
    for thread in range(len(team)):
        team[thread, 0] = EMPTY


@jit.inlined
def dismiss(team: Integers) -> None:
    """Let the waiting threads go."""
    for thread in range(1, len(team)):
        atomic_store(team, thread * ROW_LENGTH, DISMISSED)


@jit.inlined
def post(team: Integers, step: int, arguments: tuple[int, ...]) -> None:
    """Offer the other threads their shares. The leader then asks `falls_to_leader` of each."""
    for thread in range(1, len(team)):
        team[thread, 1] = step
        for position in range(len(arguments)):
            team[thread, 2 + position] = arguments[position]
        atomic_store(team, thread * ROW_LENGTH, POSTED)


@jit.kernel
def falls_to_leader(team: Integers, thread: int) -> bool:
    """Whether no other thread has taken this share. If one has, wait until it is done."""
    mailbox, n_spins = thread * ROW_LENGTH, 0
    if thread == 0 or atomic_load(team, mailbox) == EMPTY:
        return True
    if compare_and_swap(team, mailbox, POSTED, EMPTY):
        return True
    while atomic_load(team, mailbox) != DONE:
        n_spins = spin(n_spins)
    atomic_store(team, mailbox, EMPTY)
    return False


@jit.kernel
def take_share(team: Integers, thread: int) -> bool:
    """Wait for a share of a step. False if the team is dismissed."""
    mailbox, n_spins = thread * ROW_LENGTH, 0
    while True:
        state = atomic_load(team, mailbox)
        if state == DISMISSED:
            return False
        if state == POSTED and compare_and_swap(team, mailbox, POSTED, TAKEN):
            return True
        n_spins = spin(n_spins)


@jit.inlined
def hand_in(team: Integers, thread: int) -> None:
    """Tell the leader that a share is done."""
    atomic_store(team, thread * ROW_LENGTH, DONE)


@jit.inlined
def spin(n_spins: int) -> int:
    """After a while, let others have the core: the awaited thread may be among them."""
    if n_spins < SPINS_BEFORE_YIELDING:
        return n_spins + 1
    yield_core()
    return 0
