#pragma once

#include "graph/Edges.h"
#include "graph/Prefetch.h"
#include "graph/Space.h"

#include <bit>
#include <cstdint>
#include <list>
#include <span>
#include <vector>

namespace ceria::detail {

/// The order of express tasks, among themselves and before other tasks.
///
/// An express task joins a device's list as it is admitted, and ends when that list does. So they all end in the order
/// of their serials, and one number says which have ended. They have no edges from others and are on no segment.
class Ledgers {
public:
    Ledgers(std::list<Space>& spaces, CopyCounter& copies) : spaces_(spaces), copies_(copies) {}

    [[nodiscard]] bool is_idle() const { return ended_ == newest_; }

    /// Tells a Buffer's segments what express tasks have written. Call it before anything else looks at them.
    void close(Space& space);
    void close_all();
    /// For a Buffer whose value is not needed any more.
    void discard(Space& space);

    /// Drops the entries that no unfinished task uses, if they have grown many. Call it between tasks.
    void tidy_if_due() {
        if (weight_ > tidy_at_ || !stale_.empty()) [[unlikely]]
            tidy();
    }
    /// The same, however few they are.
    void tidy_all();

    /// Pulls in what the next tasks will look up, and notes their likely entries. `ahead(n)` gives the task so many
    /// after the one in hand, or null.
    template <class Ahead>
    [[gnu::always_inline]] void prefetch(Ahead ahead) const {
        if (weight_ == 0) return;
        const auto for_each_range = [&](std::size_t tasks, auto visit) {
            Task* const task = ahead(tasks);
            if (task == nullptr) return;
            std::uint32_t* entry = task->node.entries.data();
            for (const Access& access : task->arguments().first(std::min(task->accesses.size(), Node::most_entries))) {
                if (access.space != nullptr) visit(access, *entry);
                ++entry;
            }
        };
        if (spaces_.size() > most_cached_spaces)
            for_each_range(3, [](const Access& access, std::uint32_t& /*note*/) { prefetch_lines<3>(access.space); });
        for_each_range(
            2, [](const Access& access, std::uint32_t& note) { note = access.space->ledger.begin_guess(access); });
        for_each_range(1,
                       [](const Access& access, std::uint32_t& note) { note = access.space->ledger.end_guess(note); });
    }

    /// Those that meet a region. No express task ends on segments, so this joins them once there are too many.
    std::vector<Segment*> segments_under(Space& space, const Region& region);

    /// The index of a range's entry, or `Ledger::none`.
    std::uint32_t entry_for(const Task& task, std::uint32_t argument) {
        const Access& access = task.accesses[argument];
        const std::uint32_t index = access.space->ledger.find(access, task.node.entries[argument % Node::most_entries]);
        return index != Ledger::none ? index : add_entry(access);
    }

    /// What a use of an entry has to follow.
    struct Before {
        bool has_own_use = false; ///< The entry's last use, which is unfinished and no read.
        bool has_rival = false;   ///< An unfinished use of a rival, which that one does not follow.
    };
    /// Appends the commands of those uses that are in the open list.
    [[gnu::always_inline]] Before follow(Space& space, std::uint32_t index, CommandNumbers& commands) {
        const Ledger::Entry& entry = space.ledger[index];
        const std::uint64_t own = entry.claim == Ledger::Claim::read ? 0 : space.ledger.latest(index).serial;
        const std::uint64_t newest = entry.rivals.size() > some_rivals
                                         ? follow_many(space, index, own, commands)
                                         : follow_uses(space.ledger, index, own, commands);
        return {own > ended_, newest > std::max(own, ended_)};
    }
    /// The same for a range of a task that is no express one. If it must follow any, returns the last express task of
    /// the latest list that has one of those.
    Task* follow(const Access& access, CommandNumbers& commands);

    /// Notes a task that has joined the list with that number. Call `use` for each of its entries next.
    void add(Task& task, std::uint64_t list) {
        newest_ = task.node.serial;
        if (std::exchange(list_, list) == list) {
            last_in_lists_.back() = &task;
            return;
        }
        last_in_lists_.push_back(&task);
        first_in_list_ = newest_;
        earlier_reads_.clear();
        wide_read_.space = nullptr;
    }
    /// The next task is of another device's lists.
    void change_device() { list_ = 0; }
    /// `command` is the last to touch the bytes for the task just added.
    [[gnu::always_inline]] void use(const Access& access, std::uint32_t index, CommandNumber command) {
        Ledger::Entry& entry = access.space->ledger[index];
        Ledger::Use& latest = access.space->ledger.latest(index);
        if (entry.claim != Ledger::Claim::read) {
            latest.earlier = Ledger::none;
            access.space->last_write = newest_;
        } else if (latest.serial < first_in_list_) {
            latest.earlier = Ledger::none;
        } else if (latest.command != command) {
            earlier_reads_.push_back(latest);
            latest.earlier = static_cast<std::uint32_t>(earlier_reads_.size() - 1);
        }
        latest.serial = access.space->last_express = newest_;
        latest.command = command;
        if (entry.is_news) [[unlikely]] {
            entry.is_news = false;
            access.space->writes.add(access);
        }
    }
    void end(const Task& task) {
        ended_ = task.node.serial;
        if (last_in_lists_.front() == &task) last_in_lists_.erase(last_in_lists_.begin());
    }

private:
    /// Entries take about 200 bytes each.
    static constexpr std::size_t most_weight = std::size_t{1} << 16U;
    static constexpr std::size_t most_cached_spaces = 64;
    static constexpr std::size_t some_rivals = 12;
    static constexpr std::size_t many_rivals = 32;

    /// What a read with many rivals had to follow. Tasks in a row often read all that the blocks before them wrote.
    struct WideRead { // NOLINT(bugprone-exception-escape): moving a small_vector of numbers throws nothing
        const Space* space = nullptr; ///< Null if it counts no more.
        std::uint32_t index = 0;
        std::uint64_t last_write = 0;
        std::uint64_t newest = 0;
        CommandNumbers commands;
    };

    /// The work of `follow`, where the entry's last write has the serial `own`. Returns that of its rivals' last use.
    [[gnu::always_inline]] std::uint64_t follow_uses(Ledger& ledger, std::uint32_t index, std::uint64_t own,
                                                     CommandNumbers& commands) const {
        const Ledger::Entry& entry = ledger[index];
        const Ledger::Use* const latest = &ledger.latest(0);
        const std::span rivals(entry.rivals.data(), entry.rivals.size());
        // The loops have no branches within, since a processor could not foresee them in an irregular graph.
        std::uint64_t newest = 0;
        std::uint64_t cover = 0;
        for (std::size_t i = 0; i < rivals.size(); ++i) {
            newest = std::max(newest, latest[rivals[i]].serial);
            cover = i < entry.covers ? newest : cover;
        }
        // The last write of all its bytes has followed every use before it.
        const std::uint64_t known = std::max(own, std::max(first_in_list_, cover) - 1);
        if (own == known && own >= first_in_list_) append_new(commands, latest[index].command);
        for (std::size_t first = 0; newest > known && first < rivals.size(); first += 64) {
            std::uint64_t unknown = 0;
            for (std::size_t i = std::min(first + 64, rivals.size()); i-- > first;)
                unknown = 2 * unknown + (latest[rivals[i]].serial > known ? 1 : 0);
            for (; unknown != 0; unknown &= unknown - 1)
                append_commands(latest[rivals[first + std::countr_zero(unknown)]], known, commands);
        }
        return newest;
    }
    std::uint64_t follow_many(Space& space, std::uint32_t index, std::uint64_t own, CommandNumbers& commands);

    /// Of the uses, from that one back, whose serials are above `known`. That is no less than any of an earlier list.
    [[gnu::always_inline]] void append_commands(const Ledger::Use& latest, std::uint64_t known,
                                                CommandNumbers& commands) const {
        for (const Ledger::Use* use = &latest; use->serial > known; use = &earlier_reads_[use->earlier]) {
            append_new(commands, use->command);
            if (use->earlier == Ledger::none) return;
        }
    }
    std::uint32_t add_entry(const Access& access);
    void count_looks(Space& space, std::size_t looks);
    void tidy();
    void tidy(Space& space);

    std::list<Space>& spaces_;
    CopyCounter& copies_;
    std::uint64_t newest_ = 0;
    std::uint64_t ended_ = 0;
    std::uint64_t list_ = 0;           ///< That of the newest task.
    std::uint64_t first_in_list_ = 1;  ///< The serial of the first express task there.
    std::vector<Task*> last_in_lists_; ///< The last express task of each list that has unfinished ones.
    std::vector<Ledger::Use> earlier_reads_;
    WideRead wide_read_;
    std::size_t weight_ = 0; ///< Of all ledgers.
    std::size_t tidy_at_ = most_weight;
    std::vector<Space*> stale_; ///< Whose ledgers are to be tidied.
};

} // namespace ceria::detail
