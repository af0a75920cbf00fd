#include "schedule/CommandWriter.h"

#include <utility>

namespace ceria::detail {

void CommandWriter::start(TaskList& list) {
    list_ = &list;
    has_moves_ = false;
    top_level_ = earlier_depth_ = step_ = 0;
    upload_ = none;
    auto early = list_->graph.blank<command::Download>();
    early.follows_earlier_lists = false;
    append(std::move(early), 0);
    open_stage(0);
}

/// Tasks that only read the same bytes are not ordered, so a later one counts on an earlier stage's upload and fill.
void CommandWriter::open_stage(std::uint32_t level) {
    const CommandIndex before = std::exchange(upload_, append(list_->graph.blank<command::Upload>(), level));
    append(command::Fill(), level);
    if (before != none) {
        (*this)[upload_].after = {before};
        (*this)[upload_ + 1].after = {before + 1};
    }
    stage_level_ = level;
    moves_.clear();
}

CommandIndex CommandWriter::append(Command::Work work, std::uint32_t level) {
    std::vector<Command>& commands = list_->graph.commands;
    commands.push_back({std::move(work), {}, level});
    top_level_ = std::max(top_level_, level);
    return static_cast<CommandIndex>(commands.size() - 1);
}

std::uint32_t CommandWriter::depth_after(std::span<const CommandNumber> earlier) const {
    std::uint32_t level = stage_level_;
    for (const CommandNumber number : earlier) {
        if (index_of(number) < list_->graph.commands.size()) level = std::max(level, (*this)[index_of(number)].level);
    }
    return (level - stage_level_) / 2 + 1;
}

CommandIndex CommandWriter::move() {
    const std::size_t height = (level_ - stage_level_) / 2;
    if (moves_.size() <= height) moves_.resize(height + 1, none);
    CommandIndex& index = moves_[height];
    if (index == none) {
        index = append(command::Move(), level_ - 1);
        (*this)[index].after = {upload_, upload_ + 1};
    }
    has_moves_ = true;
    if (after_.size() != 1 || after_.front() != index) add_edges(index);
    after_.assign(1, index);
    return index;
}

bool CommandWriter::raise(CommandIndex index) {
    Command& command = (*this)[index];
    if (command.level >= level_) return true;
    if (command.followed_in != 0) return false;
    command.level = level_;
    top_level_ = std::max(top_level_, level_);
    return true;
}

CommandIndex CommandWriter::order(CommandIndex a, CommandIndex b) {
    if ((*this)[a].level > (*this)[b].level) std::swap(a, b);
    CommandEdges& edges = (*this)[b].after;
    if (a != b && edges.back() != a) edges.push_back(a);
    return b;
}

/// The tasks of one command mostly follow the same few, so each command notes the last that were given an edge from it.
void CommandWriter::add_edges(CommandIndex index) {
    Command* const commands = list_->graph.commands.data();
    for (const CommandIndex earlier : after_) {
        std::array<CommandIndex, 2>& followers = commands[earlier].last_followers;
        if (earlier == index || followers[0] == index || followers[1] == index) continue;
        followers = {index, followers[0]};
        commands[index].after.emplace_back(earlier);
    }
}

/// It follows the last stage's download too, and through that every kernel so far.
CommandIndex CommandWriter::append_download() {
    auto download = list_->graph.blank<command::Download>();
    download.transfers.swap(downloads_);
    const CommandIndex index = append(std::move(download), top_level_ + 1);
    for (CommandIndex earlier = upload_ - 1; earlier < index; ++earlier) (*this)[index].after.push_back(earlier);
    return index;
}

void CommandWriter::next_stage() {
    earlier_depth_ = depth();
    append_download();
    open_stage((top_level_ | 1U) + 1);
}

void CommandWriter::finish() {
    if (!downloads_.empty()) append_download();
    first_number_ += static_cast<CommandNumber>(list_->graph.commands.size());
}

} // namespace ceria::detail
