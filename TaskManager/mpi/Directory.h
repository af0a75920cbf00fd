#pragma once

#include "mpi/Holders.h"

#include <boost/container/small_vector.hpp>

#include <cstddef>
#include <cstdint>
#include <map>
#include <optional>
#include <utility>

namespace ceria::mpi::detail {

/// Bytes of one origin are all marked by a failure, or none is.
///
/// A message holds bytes of one origin only. So when it cannot be sent, the receiver marks just what the owner has.
struct Origin {
    std::uint64_t call = 0;    ///< The last to write them. 0 for bytes that are still zero.
    std::uint64_t lineage = 0; ///< Tells apart the bytes that a call has written without lifting their marks.

    friend bool operator==(const Origin&, const Origin&) = default;
};

/// Which ranks have a valid copy of which bytes of an Array, after the tasks spawned so far. Their owner always has.
///
/// Every rank notes every write and every copy, so all know what is to be sent, and by whom, without asking.
class Directory {
public:
    struct Stale {
        std::size_t begin;
        std::size_t end;
        Origin origin;
        std::optional<int> source; ///< As `Holders::next_source`.
    };

    /// No failure has marked what the calls up to `sound` wrote, so all of that counts as one origin.
    struct Moment {
        std::uint64_t call;
        std::uint64_t sound;
    };

    Directory() = default;
    Directory(Directory&&) = default;
    Directory& operator=(Directory&&) = delete;
    ~Directory() = default;

    /// A task replaces the bytes, or marks them all.
    void write(std::size_t begin, std::size_t end, Moment now);
    /// A task changes the bytes, but leaves the marks that some of them may have.
    void amend(std::size_t begin, std::size_t end, Moment now);

    /// The longest runs of one origin and source of which `reader` has no valid copy, in order.
    [[nodiscard]] boost::container::small_vector<Stale, 1> stale(std::size_t begin, std::size_t end, int reader,
                                                                 Moment now);
    /// `is_here` says that the reader is this rank.
    void copy(std::size_t begin, std::size_t end, int reader, bool is_here);
    /// Forgets the copies of the bytes, and returns whether some, valid or not, may take memory on this rank.
    bool forget(std::size_t begin, std::size_t end);

private:
    /// It reaches to the start of the next.
    struct Run {
        Origin origin;
        Holders readers;
        bool takes_room = false;
    };
    using Runs = std::map<std::size_t, Run>;

    /// The run that has the byte.
    Runs::iterator find(std::size_t at);
    /// Makes runs start at both places, and returns the first of them and the one after the last.
    std::pair<Runs::iterator, Runs::iterator> cover(std::size_t begin, std::size_t end);

    Runs runs_{{0, {}}};
    Runs::iterator latest_ = runs_.begin(); ///< Where `find` looks first, since programs mostly go from block to block.
};

} // namespace ceria::mpi::detail
