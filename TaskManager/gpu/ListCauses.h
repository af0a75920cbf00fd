#pragma once

#include "gpu/Owners.h"
#include "trace/Batch.h"

#include <cstdint>
#include <map>
#include <span>
#include <string_view>
#include <tuple>
#include <vector>

namespace ceria::detail::trace {

/// Sums up what a device did for one list beside its tasks' kernels, by the argument that caused it.
///
/// A copy command knows only addresses. So each range of a task claims its place on the device, and a copy is put down
/// to the first task that reads the bytes that it brings, or to the last that wrote those that it takes home.
class ListCauses {
public:
    using Owner = Batch::Owner;
    using Work = Batch::Cause::Work;

    /// An owner's part in one command of the driver's.
    struct Share {
        Owner owner;
        std::uint64_t weight;
    };

    /// Bytes that a command of that level uses for an owner.
    struct Claim {
        DeviceAddress begin;
        DeviceAddress end;
        Owner owner;
        std::uint32_t level;
        bool reads;
        bool writes;
    };

    void claim(const Claim& claim);
    /// Makes the claims so far known to the calls below.
    void settle();

    [[nodiscard]] const Owners& readers() const { return readers_; }
    [[nodiscard]] const Owners& writers() const { return writers_; }
    /// The owner of the stand-in that has this byte, or null.
    [[nodiscard]] const Owner* stand_in_at(DeviceAddress address) const;
    /// Enters the packed tiles that the list writes in `tiles`, and takes out those that it writes over.
    void update_tiles(Owners& tiles) const;

    /// Divides one command's bytes and time by the weights. It counts once for each site that has a share.
    void add(Work work, std::string_view detail, std::span<const Share> shares, std::uint64_t bytes,
             Clock::duration time);
    /// For work that has one owner, and no time of its own.
    void add(Work work, std::string_view detail, const Owner& owner, std::uint64_t bytes);

    /// Appends the sums as copies of `model`, returns how many there are, and starts afresh.
    std::size_t move_to(Batch& batch, const Batch::Cause& model);

private:
    struct Sum {
        Owner owner;
        std::uint64_t count = 0;
        std::uint64_t bytes = 0;
        Clock::duration time{};
    };
    using Key = std::tuple<Work, std::uint32_t, std::uint32_t, Batch::Owner::Range, std::string_view>;

    Sum& sum_of(Work work, std::string_view detail, const Owner& owner);

    std::vector<Claim> claims_;
    std::vector<std::size_t> last_claims_; ///< By argument: the index after that of its latest claim.
    Owners readers_;
    Owners writers_;
    std::map<Key, Sum> sums_;
    std::vector<std::uint32_t> counted_sites_;
};

} // namespace ceria::detail::trace
