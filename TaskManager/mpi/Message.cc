#include "mpi/Message.h"

#include <algorithm>
#include <cstdint>
#include <cstring>
#include <exception>
#include <utility>

namespace ceria::mpi::detail {

namespace {

using TextLength = std::uint16_t;
constexpr std::size_t longest_text = 16384;

std::size_t bytes_in(ConstRows rows) {
    return rows.rows() * rows.cols();
}

Rows packed_like(ConstRows shape, std::byte* place) {
    return tile(std::span(place, bytes_in(shape)), shape.cols(), 0, 0, shape.rows(), shape.cols());
}

/// Takes that many bytes off the front of `rest`.
std::byte* take(std::span<std::byte>& rest, std::size_t bytes) {
    return std::exchange(rest, rest.subspan(bytes)).data();
}

/// Takes a part's text off the front of a packet with failures. It is empty if that many bytes of elements follow.
std::string take_failure(std::span<std::byte>& rest, std::size_t element_bytes) {
    // No packet has come, or one that was meant for another call and happens to have the same tag.
    const char* const given_up = "a transfer was given up, since the ranks did not make the same calls";
    TextLength length = 0;
    if (rest.size() < sizeof length) return given_up;
    std::memcpy(&length, take(rest, sizeof length), sizeof length);
    if (rest.size() < (length == 0 ? element_bytes : length)) return given_up;
    return {reinterpret_cast<const char*>(take(rest, length)), length};
}

} // namespace

void copy_rows(ConstRows from, Rows to) {
    for (std::size_t row = 0; row < from.rows(); ++row) std::ranges::copy(from.row(row), to.row(row).begin());
}

Packet Packet::copy_of(std::span<const std::byte> bytes) {
    Packet copy{Storage(new std::byte[bytes.size()]), bytes.size()};
    std::ranges::copy(bytes, copy.storage.get());
    return copy;
}

void OutgoingMessage::add_part(std::size_t bytes) {
    parts_.push_back({std::exchange(bytes_, bytes_ + bytes), bytes});
}

std::optional<Packet> OutgoingMessage::fill(std::size_t part, ConstRows elements) {
    const std::lock_guard lock(mutex_);
    if (!storage_) storage_ = Storage(new std::byte[bytes_]);
    copy_rows(elements, packed_like(elements, &storage_[parts_[part].offset]));
    return count_in(parts_[part]);
}

std::optional<Packet> OutgoingMessage::fail(std::size_t part, std::string reason) {
    const std::lock_guard lock(mutex_);
    if (parts_[part].has_come) return std::nullopt;
    reason.resize(std::clamp<std::size_t>(reason.size(), 1, longest_text), ' ');
    parts_[part].failure = std::move(reason);
    return count_in(parts_[part]);
}

std::optional<Packet> OutgoingMessage::count_in(Part& part) {
    std::optional<Packet> packet;
    if (come_ + 1 == parts_.size()) {
        const bool is_sound = std::ranges::all_of(parts_, &std::string::empty, &Part::failure);
        packet = is_sound ? Packet{std::move(storage_), bytes_, true} : with_failures();
    }
    // Only now, so that a part whose task throws above can still fail.
    part.has_come = true;
    ++come_;
    return packet;
}

Packet OutgoingMessage::with_failures() const {
    std::vector<std::byte> all;
    const auto append = [&](std::span<const std::byte> bytes) { all.insert(all.end(), bytes.begin(), bytes.end()); };
    for (const Part& part : parts_) {
        const auto length = static_cast<TextLength>(part.failure.size());
        append(std::as_bytes(std::span(&length, 1)));
        append(length == 0 ? std::span(&storage_[part.offset], part.bytes) : std::as_bytes(std::span(part.failure)));
    }
    if (all.size() == bytes_) all.emplace_back();
    return Packet::copy_of(all);
}

bool IncomingMessage::await(std::size_t part, Rows target, SchedTask& running) {
    const std::lock_guard lock(mutex_);
    parts_[part] = {target, &Outside::keep_open(running)};
    expected_bytes_ += bytes_in(target);
    return ++awaited_ == parts_.size();
}

std::span<std::byte> IncomingMessage::room_for(std::size_t bytes) {
    const Rows first = parts_.front().target;
    if (bytes != expected_bytes_ || parts_.size() > 1 || first.cols() != first.ld())
        storage_ = Storage(new std::byte[bytes]);
    return room_ = {storage_ ? storage_.get() : first.data(), bytes};
}

std::optional<std::size_t> IncomingMessage::element_bytes() const {
    return room_.size() == expected_bytes_ ? std::optional(expected_bytes_) : std::nullopt;
}

void IncomingMessage::finish() {
    std::span<std::byte> rest = room_;
    for (const auto& [target, task] : parts_) {
        const std::string failure = element_bytes() ? "" : take_failure(rest, bytes_in(target));
        if (failure.empty() && storage_) copy_rows(packed_like(target, take(rest, bytes_in(target))), target);
        Outside::end(*task, failure.empty() ? nullptr : std::make_exception_ptr(Relayed(failure)));
    }
}

} // namespace ceria::mpi::detail
