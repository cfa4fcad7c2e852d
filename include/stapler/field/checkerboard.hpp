// How data that live on the sites of one parity lie in memory.
#pragma once

#include "stapler/backend/common.hpp"
#include "stapler/lattice/site.hpp"

namespace stapler::detail {

template <int Count>
using Words = Array<std::uint32_t, Count>;

/// With even local extents, neighbours in storage differ in parity, so half of a site's index
/// numbers it among those of its own.
STAPLER_HD int half_index(Site x) { return x.index() >> 1; }

/// With even local extents this is the site's parity.
STAPLER_HD int local_parity(Site x) {
  return (x.local()[0] + x.local()[1] + x.local()[2] + x.local()[3]) & 1;
}

enum class Reuse { soon, never };

inline constexpr int record_lanes = 16;

/// The words that hold one parity of a lattice, in whole cache lines.
STAPLER_OUTLINE inline std::size_t checkerboard_words(const Geometry& geometry, int slots, int size,
                                                      int widest = 4, int chunks = 1) {
  constexpr std::size_t lanes = record_lanes;
  constexpr int slack = 3;  // kernels that take several slots at once may read past the last
  const std::size_t blocks =
      (std::size_t{1} * geometry.stored_sites() / 2 * chunks + lanes - 1) / lanes;
  const std::size_t words = ((blocks * slots + slack) * lanes * size + 63) / 64 * 64;
  const std::size_t most = (std::size_t{1} << 32) * widest;
  if (words > most)
    throw InvalidArgument(concat("one parity of this field would take ", 4 * words,
                                 " bytes on a rank, and the limit is ", 4 * most));
  return words;
}

/// `slots` records of `Size` words for each site, in blocks of 16 sites:
/// [block][slot][packet][site]. Packets have `Widest` words, four or two, and the rest follow as a
/// pair and a single word. All of a site's slots are at fixed offsets from one address.
template <int Size, int Widest = 4>
struct Records {
  static constexpr int lanes = record_lanes;
  std::uint32_t* data;
  int slots;

  /// Of one parity of a lattice, each of whose sites counts as so many `chunks`.
  static std::size_t words(const Geometry& geometry, int slots, int chunks = 1) {
    return checkerboard_words(geometry, slots, Size, Widest, chunks);
  }

  template <Reuse Expected = Reuse::soon>
  STAPLER_HD Words<Size> load(int site, int slot) const {
    Words<Size> words;
    for_each_packet(site, slot, [&](auto* at, int first) {
      const auto packet = Expected == Reuse::never ? load_streaming(at) : *at;
      STAPLER_UNROLL
      for (int i = 0; i < static_cast<int>(sizeof packet / 4); ++i)
        words[first + i] = packet.words[i];
    });
    return words;
  }

  STAPLER_HD void prefetch(int site, int slot) const {
    for_each_packet(site, slot, [](const auto* at, int /*first*/) { stapler::prefetch(at); });
  }

  STAPLER_HD void store(int site, int slot, const Words<Size>& words) const {
    for_each_packet(site, slot, [&](auto* at, int first) {
      std::remove_pointer_t<decltype(at)> packet;
      STAPLER_UNROLL
      for (int i = 0; i < static_cast<int>(sizeof packet / 4); ++i)
        packet.words[i] = words[first + i];
      *at = packet;
    });
  }

  /// The same records, numbered from this slot on.
  STAPLER_HD Records from(int slot) const {
    return {data + std::ptrdiff_t{slot} * (lanes * Size), slots};
  }

 private:
  template <int Count>
  struct alignas(4 * Count) Packet {
    Words<Count> words;
  };

  template <class Visit>
  STAPLER_HD void for_each_packet(int site, int slot, Visit visit) const {
    // The offset counts the widest packets, in 32 bits, so that an address takes three
    // instructions, and that of a narrower packet two more.
    const unsigned skipped = slots * (lanes * Size / Widest) - lanes;
    const unsigned offset = site + static_cast<unsigned>(site) / lanes * skipped;
    auto* const widest = reinterpret_cast<Packet<Widest>*>(from(slot).data) + offset;
    const auto packet = [&](auto count, int first) {
      auto* const lane =
          reinterpret_cast<std::uint32_t*>(widest) + (site & (lanes - 1)) * (count.value - Widest);
      visit(reinterpret_cast<Packet<count.value>*>(lane + lanes * first), first);
    };
    STAPLER_UNROLL
    for (int first = 0; first + Widest <= Size; first += Widest)
      packet(std::integral_constant<int, Widest>{}, first);
    if constexpr (Size % Widest >= 2) packet(std::integral_constant<int, 2>{}, Size / 4 * 4);
    if constexpr (Size % 2 == 1) packet(std::integral_constant<int, 1>{}, Size - 1);
  }
};

}  // namespace stapler::detail
