// How the matrices of a coarse operator are stored: in blocks of 4x4, one for each thread.
#pragma once

#include "stapler/field/tally.hpp"
#include "stapler/field/vector_format.hpp"
#include "stapler/lattice/exchange.hpp"

namespace stapler::detail {

/// Row by row.
template <class T>
using Block = Array<Chunk<T>, 4>;

/// The block whose element (i, j) is element(i, j).
template <class Element>
STAPLER_HD auto block_of(Element element) {
  return array_of<4>([&](int i) { return array_of<4>([&](int j) { return element(i, j); }); });
}

template <class T>
STAPLER_HD Block<T> adjoint_block(const Block<T>& b) {
  return block_of([&](int i, int j) { return conj(b[j][i]); });
}

/// sum += m v
template <class T>
STAPLER_HD void add_along_rows(Chunk<T>& sum, const Block<T>& m, const Chunk<T>& v) {
  STAPLER_UNROLL
  for (int n = 0; n < 16; ++n) sum[n / 4] = add_product(sum[n / 4], m[n / 4][n % 4], v[n % 4]);
}

/// sum += m† v
template <class T>
STAPLER_HD void add_along_columns(Chunk<T>& sum, const Block<T>& m, const Chunk<T>& v) {
  add_along_rows(sum, adjoint_block(m), v);
}

/// Element i of γ5 = diag(1, ..., -1, ...).
template <int Nc>
STAPLER_HD int chirality_sign(int i) {
  return i < Nc ? 1 : -1;
}

/// γ5 times a chunk of a vector, or a row of blocks.
template <int Nc, class Part>
STAPLER_HD Array<Part, 4> times_coarse_gamma5(int chunk, const Array<Part, 4>& parts) {
  return array_of<4>(
      [&](int i) { return chirality_sign<Nc>(4 * chunk + (Nc % 4 == 0 ? 0 : i)) * parts[i]; });
}

/// One matrix of 2 Nc rows in precision M, as [packet][block], with 16-byte packets. A Hermitian
/// one is L + L†, and has only the blocks of L: those on and below the diagonal. In Half, the
/// numbers are 16-bit integers, and two scales follow them: the diagonal blocks, which are often
/// far larger, have their own.
template <int Nc, class M>
struct StoredMatrix {
  using Real = RealOf<M>;
  static constexpr bool fixed = std::is_same_v<M, Half>;
  static constexpr int side = Nc / 2, block_words = fixed ? 16 : sizeof(Block<Real>) / 4;
  template <int Count>
  struct alignas(4 * Count) Packet {
    Words<Count> words;
  };

  std::uint32_t* data;
  bool hermitian;

  STAPLER_HD static int blocks(bool triangle) {
    return triangle ? side * (side + 1) / 2 : side * side;
  }
  /// In whole cache lines.
  STAPLER_HD static int words(bool triangle) {
    return (blocks(triangle) * block_words + (fixed ? 2 : 0) + 31) / 32 * 32;
  }

  STAPLER_HD bool has(int i, int j) const { return !hermitian || j <= i; }
  STAPLER_HD std::uint32_t* packet(int i, int j, int number) const {
    return global_memory(data) + 4 * number * blocks(hermitian) +
           4 * ((hermitian ? i * (i + 1) >> 1 : i * side) + j);
  }
  STAPLER_HD float& fixed_scale(bool diagonal) const {
    return reinterpret_cast<float*>(
        global_memory(data))[blocks(hermitian) * block_words + (diagonal ? 1 : 0)];
  }
  STAPLER_HD Real scale(int i, int j) const { return fixed ? fixed_scale(i == j) : 1; }

  STAPLER_HD void set_scale(bool diagonal, double largest) const {
    if (fixed) fixed_scale(diagonal) = largest < 1e-33 ? 0 : static_cast<float>(largest / 32767);
  }

  template <class T>
  STAPLER_HD static Complex<T> fixed_number(std::uint32_t word) {
    return {static_cast<T>(static_cast<std::int16_t>(word)),
            static_cast<T>(static_cast<std::int16_t>(word >> 16))};
  }

  /// Of a block's packet, the part that has `Count` words.
  template <int Count, Reuse Expected = Reuse::soon>
  STAPLER_HD Words<Count> read(int i, int j, int number, int part = 0) const {
    const auto* at = reinterpret_cast<const Packet<Count>*>(packet(i, j, number)) + part;
    return (Expected == Reuse::never ? load_streaming(at) : *at).words;
  }

  template <Reuse Expected = Reuse::soon>
  STAPLER_HD Words<block_words> load(int i, int j) const {
    return bit_cast<Words<block_words>>(
        array_of<block_words / 4>([&](int number) { return read<4, Expected>(i, j, number); }));
  }

  /// Without the scale.
  template <class T>
  STAPLER_HD static Block<T> unscaled(const Words<block_words>& words) {
    if constexpr (fixed) {
      return block_of([&](int i, int j) { return fixed_number<T>(words[4 * i + j]); });
    } else {
      const auto block = bit_cast<Block<Real>>(words);
      return block_of([&](int i, int j) { return precision_cast<T>(block[i][j]); });
    }
  }

  /// After the scale has been set.
  STAPLER_HD void store(int i, int j, const Block<double>& block) const {
    Words<block_words> words;
    if constexpr (fixed) {
      const double factor = scale(i, j) == 0 ? 0 : 1.0 / scale(i, j);
      const auto rounded = [&](double real) {
        return static_cast<std::uint32_t>(static_cast<int>(std::rint(factor * real)));
      };
      STAPLER_UNROLL
      for (int n = 0; n < 16; ++n)
        words[n] =
            pick_bytes<0x5410>(rounded(block[n / 4][n % 4].re), rounded(block[n / 4][n % 4].im));
    } else {
      words = bit_cast<Words<block_words>>(array_cast<Real>(bit_cast<Array<double, 32>>(block)));
    }
    const auto packets = bit_cast<Array<Packet<4>, block_words / 4>>(words);
    STAPLER_UNROLL
    for (int n = 0; n < block_words / 4; ++n)
      *reinterpret_cast<Packet<4>*>(packet(i, j, n)) = packets[n];
  }

  /// Any block of the whole matrix.
  STAPLER_HD Block<double> operator()(int i, int j) const {
    const auto block = scale(i, j) * unscaled<double>(has(i, j) ? load(i, j) : load(j, i));
    if (!hermitian || j < i) return block;
    return i == j ? block + adjoint_block(block) : adjoint_block(block);
  }
};

/// `slots` matrices for each of a rank's sites in natural order. Then come the ghosts' links that
/// lead to those, face by face. Its data may be null.
template <int Nc, class M>
struct MatricesView {
  std::uint32_t* data;
  int slots;
  bool hermitian;
  /// The place of the first ghost's link, by slot.
  Array<int, 8> faces;

  STAPLER_HD explicit operator bool() const { return data != nullptr; }

  STAPLER_HD StoredMatrix<Nc, M> at(int place) const {
    return {data + std::ptrdiff_t{place} * StoredMatrix<Nc, M>::words(hermitian), hermitian};
  }

  STAPLER_HD StoredMatrix<Nc, M> operator()(Site x, int slot = 0) const {
    const int across = slots > 1 && x.ghost_in(slot % 4) ? slot % 4 : -1;
    int site = 0;
    STAPLER_UNROLL
    for (int mu = 3; mu >= 0; --mu)
      site = mu == across ? site : site * x.geometry().local_extents()[mu] + x.local()[mu];
    return at(across < 0 ? site * slots + slot : faces[slot] + site);
  }

  double bytes() const { return data ? 4 * StoredMatrix<Nc, M>::words(hermitian) : 0; }
};

/// The matrices that could not be stored.
struct MatrixFaults {
  Tally not_finite, not_hermitian;

  friend MatrixFaults operator+(const MatrixFaults& a, const MatrixFaults& b) {
    return {a.not_finite + b.not_finite, a.not_hermitian + b.not_hermitian};
  }
};

/// A thread block stores one matrix, whose blocks are source(x, slot, i, j). It first looks at them
/// all.
template <int Nc, class M, class Source>
struct PackMatrices {
  static constexpr int threads = 64, side = Nc / 2, phases = 3;
  /// Of the elements, off the diagonal blocks and in them; and of a difference from Hermiticity.
  struct Largest {
    double off_diagonal = 0, diagonal = 0, defect = 0;
  };
  using Tile = Array<Array<double, 3>, threads>;

  Sweep sweep;
  MatricesView<Nc, M> out;
  Source source;
  MatrixFaults* faults;

  STAPLER_HD static double size(const Block<double>& block, double so_far) {
    STAPLER_UNROLL
    for (const double real : bit_cast<Array<double, 32>>(block).items)
      so_far = larger(so_far, std::fabs(real));
    return so_far;
  }
  STAPLER_HD static double larger(double a, double b) { return b > a || std::isnan(b) ? b : a; }

  STAPLER_HD void operator()(Tile& tile, int block, int phase, int thread) const {
    const Site x = sweep.site(block / out.slots);
    const int slot = block % out.slots;
    const StoredMatrix<Nc, M> matrix = out(x, slot);
    Largest largest;
    if (phase == 1) {
      if (thread != 0) return;
      for (int n = 3; n < 3 * threads; ++n)
        tile[0][n % 3] = larger(tile[0][n % 3], tile[n / 3][n % 3]);
      largest = {tile[0][0], tile[0][1], tile[0][2]};
      const double overall = larger(largest.off_diagonal, largest.diagonal);
      if (!(overall < (sizeof(RealOf<M>) == 8 ? 1e300 : 1e35))) faults->not_finite.add(x, 0);
      if (largest.defect > 1e-5 * overall) faults->not_hermitian.add(x, 0);
      matrix.set_scale(false, largest.off_diagonal);
      matrix.set_scale(true, largest.diagonal);
      return;
    }
    for (int n = thread; n < side * side; n += threads) {
      const int i = n / side, j = n % side;
      if (!matrix.has(i, j)) continue;
      Block<double> value;
      STAPLER_NO_UNROLL
      for (int mirrored = 0; mirrored < (out.hermitian ? 2 : 1); ++mirrored) {
        const Block<double> found = source(x, slot, mirrored == 0 ? i : j, mirrored == 0 ? j : i);
        if (mirrored == 1) largest.defect = size(value - adjoint_block(found), largest.defect);
        value = mirrored == 0 ? found : (i == j ? 0.25 : 0.5) * (value + adjoint_block(found));
      }
      if (i == j) largest.diagonal = size(value, largest.diagonal);
      if (i != j) largest.off_diagonal = size(value, largest.off_diagonal);
      if (phase == 2) matrix.store(i, j, value);
    }
    tile[thread] = {largest.off_diagonal, largest.diagonal, largest.defect};
  }
};

/// Of a ghost's links, the one that leads to the rank's own sites.
template <int Nc, class M>
struct MatricesCargo {
  MatricesView<Nc, M> links;

  STAPLER_HD static int parts() { return 6; }
  static std::size_t site_bytes() { return std::size_t{4} * StoredMatrix<Nc, M>::words(false); }

  STAPLER_HD void operator()(Site x, int direction, int part, int n, std::byte* buffer,
                             bool packing) const {
    using Packet = typename StoredMatrix<Nc, M>::template Packet<4>;
    const bool forwards = packing ? x.local(direction) > 0 : x.local(direction) < 0;
    if (!forwards && links.slots == 4) return;
    const int packets = StoredMatrix<Nc, M>::words(false) / 4;
    auto* matrix = reinterpret_cast<Packet*>(links(x, direction + (forwards ? 0 : 4)).data);
    auto* wire = reinterpret_cast<Packet*>(buffer) + std::ptrdiff_t{n} * packets;
    for (int i = part; i < packets; i += parts())
      (packing ? wire : matrix)[i] = (packing ? matrix : wire)[i];
  }
};

/// One matrix for each site, or 4 or 8 links: forwards in each direction, and then back.
template <class Backend, int Nc, class M>
class CoarseMatrices {
 public:
  /// From source(x, slot, i, j), which gives a block in double. `name` is for errors.
  template <class Source>
  STAPLER_COLD CoarseMatrices(const Lattice<Backend>& lattice, int slots, bool hermitian,
                              const Source& source, const char* name)
      : view_{nullptr, slots, hermitian, {}} {
    using Pack = PackMatrices<Nc, M, Source>;
    const Geometry& geometry = lattice.geometry();
    std::size_t count = std::size_t{1} * geometry.local_volume() * slots;
    for (int slot = 0; slot < slots && slots > 1; ++slot) {
      view_.faces[slot] = static_cast<int>(count);
      if (geometry.border(slot % 4) > 0)
        count += geometry.local_volume() / geometry.local_extents()[slot % 4];
    }
    const std::size_t words = count * StoredMatrix<Nc, M>::words(hermitian);
    data_ = lattice.context().template allocate<std::uint32_t>(words);
    view_.data = data_.data();
    auto& stream = lattice.context().backend().stream();
    if (geometry.partitioned()) stream.fill(data_.data(), 0, 4 * words);  // the padding travels too
    const DeviceCounts<Backend, MatrixFaults> counts(lattice.context());
    const Sweep sweep(geometry, Region::own(geometry), SiteOrder::natural());
    Backend::template launch_phases<Pack::threads, 4>(stream, sweep.size() * slots,
                                                      Pack{sweep, view_, source, counts.get()});
    const MatrixFaults faults = counts.read();
    if (faults.not_finite.count > 0)
      throw InvalidArgument(concat(name, " is not finite, or too large for its precision, at ",
                                   faults.not_finite.first_site(geometry)));
    if (faults.not_hermitian.count > 0) {
      throw InvalidArgument(concat("gamma5 ", name, " is not Hermitian at ",
                                   faults.not_hermitian.first_site(geometry),
                                   ": such an operator needs Symmetry::none"));
    }
    if (slots > 1) exchange(lattice, MatricesCargo<Nc, M>{view_}, {1}, stream);
  }

  const MatricesView<Nc, M>& view() const { return view_; }

 private:
  Buffer<Backend, std::uint32_t> data_;
  MatricesView<Nc, M> view_;
};

}  // namespace stapler::detail
