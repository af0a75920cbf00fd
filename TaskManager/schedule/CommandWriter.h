#pragma once

#include "gpu/TaskList.h"
#include "graph/Task.h"

#include <algorithm>
#include <cstdint>
#include <utility>
#include <vector>

namespace ceria::detail {

/// Adds commands to a device's open list, and gives them their levels and edges.
///
/// A list is a row of stages, so that one stage's copies overlap another's kernels. A stage has an upload and a fill,
/// then moves on odd levels and launches on even ones, then a download.
///
/// To add a launch, call `begin_step`, then `follow` for what it comes after, then ask for any `move` that it needs,
/// and then call `add` or `join`.
class CommandWriter {
public:
    /// Goes on in a new, empty list that has its number.
    void start(TaskList& list);
    [[nodiscard]] TaskList& list() const { return *list_; }
    [[nodiscard]] Command& operator[](CommandIndex index) const { return list_->graph[index]; }

    [[nodiscard]] CommandNumber number_of(CommandIndex index) const { return first_number_ + index; }
    [[nodiscard]] CommandIndex index_of(CommandNumber number) const { return number - first_number_; }

    void begin_step() {
        level_ = stage_level_ + 2;
        ++step_;
        after_.clear();
        digest_ = 0;
    }
    /// Commands of earlier lists need no edge.
    [[gnu::always_inline]] void follow(std::span<const CommandNumber> earlier) {
        const std::size_t commands = list_->graph.commands.size();
        const CommandNumber first = first_number_;
        for (const CommandNumber number : earlier) {
            if (number - first < commands) follow(number - first);
        }
    }
    [[gnu::always_inline]] void follow(CommandIndex earlier) {
        Command& command = (*this)[earlier];
        if (std::exchange(command.followed_in, step_) == step_) return;
        after_.emplace_back(earlier);
        digest_ = digest_ * 8191 + earlier;
        level_ = std::max(level_, (command.level | 1U) + 1);
    }
    [[nodiscard]] bool follows_commands() const { return !after_.empty(); }
    /// Steps with the same digest most likely follow the same commands.
    [[nodiscard]] std::uint64_t digest_of_edges() const { return digest_; }
    /// The lowest level on which the step's launch can be.
    [[nodiscard]] std::uint32_t level() const { return level_; }
    [[nodiscard]] std::uint32_t top_level() const { return top_level_; }
    /// How many launches of the open stage, one after the other, would end with one that follows those commands.
    [[nodiscard]] std::uint32_t depth_after(std::span<const CommandNumber> earlier) const;
    /// The same for the longest chain in any stage.
    [[nodiscard]] std::uint32_t depth() const { return std::max(earlier_depth_, (top_level_ - stage_level_) / 2); }

    /// The stage's one command for the moves just below the step's level, which the step now follows.
    CommandIndex move();
    /// Adds the step as a command of its own, which is empty. The reference lasts until the next command is added.
    template <class Work>
    Work& add() {
        std::vector<Command>& commands = list_->graph.commands;
        // The device's thread was the last to have this memory.
        if (commands.size() + 2 < commands.capacity())
            prefetch_lines<sizeof(Command) / cache_line + 1>(commands.data() + commands.size() + 2);
        Command& command = commands.emplace_back(std::in_place_type<Work>, level_);
        top_level_ = std::max(top_level_, level_);
        // Every other command of the stage follows these two.
        if (level_ == stage_level_ + 2) {
            command.after.emplace_back(upload_);
            command.after.emplace_back(upload_ + 1);
        }
        join(last());
        return *std::get_if<Work>(&command.work);
    }
    [[nodiscard]] CommandIndex last() const { return static_cast<CommandIndex>(list_->graph.commands.size() - 1); }
    /// Adds the step's edges to a command of this stage that is to do its work too, and is on its level or above.
    void join(CommandIndex index) {
        if (!after_.empty()) add_edges(index);
    }
    /// Makes sure that a launch of this stage is on the step's level or above, unless something follows it there.
    bool raise(CommandIndex index);
    /// Adds an edge from whichever has the lower level to the other, and returns that one.
    CommandIndex order(CommandIndex a, CommandIndex b);

    std::vector<Transfer>& uploads() { return std::get<command::Upload>((*this)[upload_].work).transfers; }
    std::vector<command::Fill::Run>& fills() { return std::get<command::Fill>((*this)[upload_ + 1].work).runs; }
    std::vector<Transfer>& downloads() { return downloads_; }
    /// For bytes that no list in flight touches. They come before all else.
    std::vector<Transfer>& early_downloads() { return std::get<command::Download>((*this)[0].work).transfers; }
    [[nodiscard]] bool has_moves() const { return has_moves_; }

    /// Closes the stage and opens the next.
    void next_stage();
    /// Closes the last stage.
    void finish();

private:
    static constexpr CommandIndex none = 0;

    void open_stage(std::uint32_t level);
    CommandIndex append(Command::Work work, std::uint32_t level);
    CommandIndex append_download();
    void add_edges(CommandIndex index);

    TaskList* list_ = nullptr;
    CommandNumber first_number_ = 0;
    bool has_moves_ = false;
    std::uint32_t top_level_ = 0;
    std::uint32_t earlier_depth_ = 0; ///< Of the stages that have been closed.

    // Of the open stage.
    /// Its first command. Its fill is at `upload_ + 1`, and the download before the stage at `upload_ - 1`.
    CommandIndex upload_ = none;
    std::uint32_t stage_level_ = 0;
    std::vector<CommandIndex> moves_; ///< By half their height in the stage.
    std::vector<Transfer> downloads_;

    // Of the step.
    std::uint32_t step_ = 0; ///< Counts those of the list, from 1.
    std::uint32_t level_ = 0;
    std::vector<CommandIndex> after_;
    std::uint64_t digest_ = 0;
};

} // namespace ceria::detail
