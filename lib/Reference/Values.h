// The chosen elements of a tensor, and loops over them.

#ifndef DNN_REFERENCE_VALUES_H
#define DNN_REFERENCE_VALUES_H

#include "Range.h"
#include "dnnrt/HostTensor.h"
#include "llvm/ADT/STLFunctionalExtras.h"

#include <array>
#include <cstring>

namespace dnn::reference {

using Shape = std::vector<int64_t>;
using Coordinates = std::array<int64_t, rt::maxRank>;

/// The chosen coordinates of one axis, in rising order.
class Picks {
public:
  /// All coordinates.
  explicit Picks(int64_t extent) : extent(extent) {}
  /// `coordinates` may be unsorted and repeat; none stands for the first.
  Picks(int64_t extent, std::vector<int64_t> coordinates);

  bool isAll() const { return list.empty(); }
  int64_t size() const { return isAll() ? extent : int64_t(list.size()); }
  int64_t operator[](int64_t place) const {
    return isAll() ? place : list[place];
  }
  /// How many picks lie below `coordinate`.
  int64_t placeOf(int64_t coordinate) const {
    if (isAll())
      return coordinate;
    return std::lower_bound(list.begin(), list.end(), coordinate) -
           list.begin();
  }
  void add(const Picks &other);

private:
  int64_t extent;
  std::vector<int64_t> list;
};

/// Every combination of one pick for each axis. What an operator needs for such
/// a set of results is again such a set, so a sample and a whole tensor take
/// the same path.
using Selection = std::vector<Picks>;

Selection selectAll(const Shape &shape);
int64_t countElements(const Selection &selection);

/// Runs `task` on 0 to `count` - 1, on all cores.
void runTasks(int64_t count, llvm::function_ref<void(int64_t)> task);

/// Visits each element with its row-major place in the selection.
using Visitor = llvm::function_ref<void(int64_t, const Coordinates &)>;
void visitInOrder(const Selection &selection, Visitor visit);
/// `cost` is that of one visit, in multiples of a trivial one.
void visitInParallel(const Selection &selection, Visitor visit,
                     double cost = 1);

/// The same width, signed: how the reference holds every integer.
rt::ElementType asSigned(rt::ElementType type);

class Values {
public:
  Values() = default;
  /// Zeros.
  explicit Values(Selection selection);
  /// Reads `tensor` in place.
  explicit Values(const rt::HostTensor &tensor);

  const Selection &getSelection() const { return selection; }

  /// An element's offset is the sum of these over the axes.
  int64_t offset(size_t axis, int64_t coordinate) const {
    return selection[axis].placeOf(coordinate) * strides[axis];
  }
  int64_t offset(const Coordinates &coordinates) const {
    int64_t sum = 0;
    for (size_t axis = 0; axis < strides.size(); ++axis)
      sum += offset(axis, coordinates[axis]);
    return sum;
  }

  Range get(int64_t offset) const {
    if (!host)
      return ranges[offset];
    const char *element = host + offset * width;
    if (width == 2)
      return decoded[load<uint16_t>(element)];
    if (width == 1)
      return decoded[load<uint8_t>(element)];
    return type == rt::ElementType::F32 ? load<float>(element)
                                        : rt::loadElement(type, element);
  }
  /// For computed values, whose offsets are their places.
  Range &operator[](int64_t place) { return ranges[place]; }
  std::span<Range> getRanges() { return ranges; }

private:
  template <typename T>
  static T load(const char *address) {
    T value;
    std::memcpy(&value, address, sizeof value);
    return value;
  }

  Selection selection;
  Shape strides;
  std::vector<Range> ranges;
  const char *host = nullptr;
  rt::ElementType type = rt::ElementType::F32;
  int64_t width = 0;
  /// The value of each bit pattern of a narrow type.
  const float *decoded = nullptr;
};

} // namespace dnn::reference

#endif // DNN_REFERENCE_VALUES_H
