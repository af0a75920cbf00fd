#pragma once

#include "graph/Bundle.h"
#include "graph/Footprint.h"

#include <cstddef>
#include <cstdint>
#include <map>
#include <vector>

namespace ceria::detail {

/// Works out a bundle's parts and areas in lent memory of which its members name tiles.
///
/// What lies between the rows may be gone, or be in use by the program, so the parts have exactly the named bytes. An
/// area spans the gaps too, but only on the device.
class LentParts {
public:
    struct Area {
        Region region;
        std::vector<Argument> parts; ///< By their first bytes.
    };

    /// Takes the members' ranges in the order in which they are used.
    void add(const Access& access);

    [[nodiscard]] bool is_empty() const { return runs_.empty(); }
    /// Whether every byte of it has been named.
    [[nodiscard]] bool has(const Region& region) const;
    /// How many bytes have been.
    [[nodiscard]] std::uint64_t bytes() const { return bytes_; }

    /// In address order. Ranges that only touch share an area if they start a multiple of `alignment` apart.
    [[nodiscard]] std::vector<Area> areas(std::size_t alignment) const;

private:
    /// Bytes that the members together use in one way. Runs that touch differ in their modes.
    struct Run {
        std::uintptr_t end;
        Mode mode;
    };
    using Runs = std::map<std::uintptr_t, Run>;

    /// From the first byte of a range to its last.
    struct Hull {
        std::uintptr_t end = 0;
        Lattice lattice; ///< Of some tile in it. It has no pitch if there is none.
    };

    [[nodiscard]] Runs::const_iterator first_run_past(std::uintptr_t address) const;
    [[nodiscard]] bool has_run(const Region& run) const;
    /// Whether such a use would leave all its bytes as they are, as far as one look can tell.
    [[nodiscard]] bool is_settled(const Region& run, bool writes) const;
    void add_run(const Region& run, Mode mode);
    [[nodiscard]] std::vector<Argument> parts_in(const Region& area, const Lattice& lattice) const;

    Runs runs_;
    std::map<std::uintptr_t, Hull> hulls_; ///< They may overlap.
    std::uint64_t bytes_ = 0;
};

} // namespace ceria::detail
