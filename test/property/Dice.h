// Seeded choices that are the same with every standard library.

#ifndef DNN_TEST_PROPERTY_DICE_H
#define DNN_TEST_PROPERTY_DICE_H

#include <cstdint>
#include <initializer_list>
#include <random>

namespace dnn::property {

class Dice {
public:
  // NOLINTNEXTLINE(bugprone-random-generator-seed): the body seeds it.
  Dice(uint64_t seed, uint64_t stream) {
    std::seed_seq sequence{seed, seed >> 32, stream, stream >> 32};
    engine.seed(sequence);
  }

  /// From `low` to `high`, both included.
  int64_t between(int64_t low, int64_t high) {
    return low + int64_t(engine() % uint64_t(high - low + 1));
  }
  bool percent(int chance) { return between(0, 99) < chance; }

  template <typename List>
  auto oneOf(const List &list) {
    return *std::next(list.begin(), between(0, list.size() - 1));
  }
  template <typename T>
  T oneOf(std::initializer_list<T> list) {
    return list.begin()[between(0, list.size() - 1)];
  }

  /// Up to `most`, and often 1, a prime, or a multiple that allows vectors.
  int64_t extent(int64_t most) {
    int64_t value = between(1, most), kind = between(0, 99);
    if (kind < 10)
      return 1;
    if (kind < 35) {
      while (!isPrime(value) && value > 1)
        --value;
    } else if (kind < 75) {
      int64_t unit = oneOf({2, 4, 8, 8, 16, 32, 64});
      while (unit > value)
        unit /= 2;
      value -= value % unit;
    }
    return value;
  }

private:
  static bool isPrime(int64_t value) {
    for (int64_t factor = 2; factor * factor <= value; ++factor)
      if (value % factor == 0)
        return false;
    return value > 1;
  }

  std::mt19937_64 engine;
};

} // namespace dnn::property

#endif // DNN_TEST_PROPERTY_DICE_H
