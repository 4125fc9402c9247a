// Worked examples of what oneDNN does not have.

#include "Subject.h"

#include "gmock/gmock.h"

#include <cmath>
#include <numeric>

using testing::ElementsAre;
using testing::NanSensitiveDoubleNear;
using testing::Pointwise;

namespace dnn::reference {
namespace {

constexpr double kNaN = NAN, kInf = INFINITY;

auto near(const Numbers &values) {
  return Pointwise(NanSensitiveDoubleNear(1e-5), values);
}

TEST(Operators, PoolIndicesByImageAndByWindow) {
  // The first window is half padding, and the others have ties.
  Numbers x = {-3, 5, 5, //
               -2, 5, 7};
  std::string pool = "dnn.pool max %a window [2, 2] pad [0, 1] pad_high [0, 0]";
  for (const auto &[mode, indices] :
       {std::pair<std::string, Numbers>{"image", {3, 1, 5}},
        {"window", {3, 1, 3}}})
    EXPECT_THAT(Subject::op(pool + " index_by " + mode, {"1x1x2x3xf32"},
                            {"1x1x1x3xf32", "1x1x1x3xi8"})
                    .evaluate({x}),
                ElementsAre(near({-2, 5, 7}), indices));
}

TEST(Operators, PoolOfOnlyPadding) {
  EXPECT_THAT(Subject::op("dnn.pool max %a window [1] pad [1]", {"1x1x1xf16"},
                          {"1x1x3xf16", "1x1x3xi64"})
                  .evaluate({{-kInf}}),
              ElementsAre(Numbers{-65504, -kInf, -65504}, Numbers{-1, 0, -1}));
  EXPECT_THAT(Subject::op("dnn.pool avg %a window [1] pad [1]", {"1x1x1xf16"},
                          {"1x1x3xf16"})
                  .evaluate({{3}}),
              ElementsAre(Numbers{0, 3, 0}));
}

TEST(Operators, PoolPropagatesNaN) {
  EXPECT_THAT(Subject::op("dnn.pool max %a window [2]", {"1x1x4xf32"},
                          {"1x1x3xf32", "1x1x3xi32"})
                  .evaluate({{9, kNaN, 1, 2}}),
              ElementsAre(near({kNaN, kNaN, 2}), Numbers{1, 1, 3}));
}

TEST(Operators, CeilModeCountsNoTapBeyondThePadding) {
  EXPECT_THAT(Subject::op("dnn.pool avg_padded %a window [3] strides [2] "
                          "pad [1] ceil_mode",
                          {"1x1x4xf32"}, {"1x1x3xf32"})
                  .evaluate({{1, 2, 3, 4}}),
              ElementsAre(near({1, 3, 2})));
}

TEST(Operators, AdaptiveWindowsOverlap) {
  // Five inputs to three outputs: [0, 2), [1, 4) and [3, 5).
  EXPECT_THAT(
      Subject::op("dnn.pool avg %a adaptive", {"1x1x5xf32"}, {"1x1x3xf32"})
          .evaluate({{1, 2, 4, 6, 8}}),
      ElementsAre(near({1.5, 4, 7})));
  EXPECT_THAT(Subject::op("dnn.pool_backward avg %a adaptive", {"1x1x3xf32"},
                          {"1x1x5xf32"})
                  .evaluate({{2, 30, 400}}),
              ElementsAre(near({1, 11, 10, 210, 200})));
}

TEST(Operators, MaxGradientReadsUnsignedIndices) {
  Numbers dx(201);
  dx[199] = 3;
  EXPECT_THAT(Subject::op("dnn.pool_backward max %a indices %b window [200] "
                          "index_by window",
                          {"1x1x2xf32", "1x1x2xi8"}, {"1x1x201xf32"})
                  .evaluate({{1, 2}, {199 - 256, 198 - 256}}),
              ElementsAre(dx));
}

TEST(Operators, GeneratedIndicesLoseNoGradient) {
  Subject subject = Subject::op(
      "dnn.pool_backward max %a indices %b window [3, 2] strides [2, 1] "
      "dilations [1, 2] pad [1, 1]",
      {"1x2x4x5xf32", "1x2x4x5xi16"}, {"1x2x7x5xf32"});
  Trial trial = subject.trial(Data::Random);
  auto sum = [](const Numbers &values) {
    return std::accumulate(values.begin(), values.end(), 0.0);
  };
  EXPECT_NEAR(sum(subject.expected(trial)[0]),
              sum(trial.getInput(0)->toDoubles()), 1e-5);
}

TEST(Operators, ArgExtremes) {
  Numbers x = {2, kNaN, -7, 2, /**/ 1, -4, 4, -4};
  auto reduce = [&](const std::string &op) {
    return Subject::op("dnn.reduce " + op, {"2x2x2xf32"},
                       {"2x1x1xf32", "2x1x1xi32"})
        .evaluate({x});
  };
  EXPECT_THAT(reduce("max %a axes [1, 2]"),
              ElementsAre(near({2, 4}), Numbers{0, 2}));
  EXPECT_THAT(reduce("min %a axes [1, 2] propagate_nan"),
              ElementsAre(near({kNaN, -4}), Numbers{1, 1}));
  EXPECT_THAT(reduce("amax %a axes [1, 2]"),
              ElementsAre(near({7, 4}), Numbers{2, 1}));
}

TEST(Operators, IntegerSumsAreExactAndWrap) {
  EXPECT_THAT(
      Subject::op("dnn.gemm %a, %b acc i32", {"1x2xi8", "2x1xi8"}, {"1x1xi32"})
          .evaluate({{-128, 127}, {-128, 127}}),
      ElementsAre(Numbers{16384 + 16129}));
  EXPECT_THAT(Subject::op("dnn.reduce sum %a axes [0]", {"2xi32"}, {"1xi32"})
                  .evaluate({{2147483647, 2}}),
              ElementsAre(Numbers{-2147483647}));
  EXPECT_THAT(Subject::op("dnn.reduce prod %a axes [0]", {"5xi8"}, {"1xi32"})
                  .evaluate({{127, 127, 127, 127, 127}}),
              ElementsAre(Numbers{33038369407 - 8 * 4294967296}));
}

TEST(Operators, Losses) {
  Numbers x = {1, 2, 3, 4}, target = {3, 2, 2, 0};
  auto loss = [&](const std::string &how, const std::string &type) {
    return Subject::op("dnn.loss " + how + " %a, %b", {"2x2xf32", "2x2xf32"},
                       {type})
        .evaluate({x, target})[0];
  };
  EXPECT_THAT(loss("l1 none", "2x2xf32"), near({2, 0, 1, 4}));
  EXPECT_THAT(loss("l1 sum", "1xf32"), near({7}));
  EXPECT_THAT(loss("mse mean", "f32"), near({5.25}));

  EXPECT_THAT(
      Subject::op("dnn.loss_backward l1 mean %a, %b, %c",
                  {"4xf32", "4xf32", "f32"}, {"4xf32", "4xf32"})
          .evaluate({x, target, {2}}),
      ElementsAre(near({-0.5, 0, 0.5, 0.5}), near({0.5, 0, -0.5, -0.5})));
  EXPECT_THAT(Subject::op("dnn.loss_backward mse none %a, %b, %c",
                          {"4xf32", "4xf32", "4xf32"}, {"4xf32"})
                  .evaluate({x, target, {1, 2, 3, 4}}),
              ElementsAre(near({-4, 0, 6, 32})));
}

TEST(Operators, EvenLrnWindowReachesUpwards) {
  EXPECT_THAT(Subject::op("dnn.lrn across %a size 2 alpha 2.0 beta 1.0 k 1.0",
                          {"1x2x1xf32"}, {"1x2x1xf32"})
                  .evaluate({{1, 2}}),
              ElementsAre(near({1.0 / 6, 2.0 / 5})));
}

TEST(Operators, Views) {
  Subject subject = Subject::function({"2x3xf32"}, {"2x2xf32"}, R"(
    %0 = dnn.transpose %a permutation [1, 0] : tensor<2x3xf32> -> tensor<3x2xf32>
    %1 = dnn.reshape %0 : tensor<3x2xf32> -> tensor<6xf32>
    %2 = dnn.slice %1 offsets [1] steps [3] : tensor<6xf32> -> tensor<2xf32>
    %3 = dnn.broadcast %2 dims [0] : tensor<2xf32> -> tensor<2x2xf32>
    %k = arith.constant dense<[[10.0, 20.0], [30.0, 40.0]]> : tensor<2x2xf32>
    %4 = arith.addf %3, %k : tensor<2x2xf32>
    return %4 : tensor<2x2xf32>)");
  EXPECT_THAT(subject.evaluate({{1, 2, 3, 4, 5, 6}}),
              ElementsAre(Numbers{14, 24, 33, 43}));
}

Numbers apply(const std::string &op, const std::string &type, const Numbers &a,
              const Numbers &b) {
  std::string shaped = std::to_string(a.size()) + "x" + type;
  std::string tensor = " tensor<" + shaped + ">\n";
  std::string body = "%y = " + op + " %a, %b :" + tensor;
  if (op.starts_with("arith.cmp"))
    body = "%p = " + op + ", %a, %b :" + tensor + "%y = arith." +
           (type == "f32" ? "uitofp" : "extui") + " %p : tensor<" +
           std::to_string(a.size()) + "xi1> to" + tensor;
  return Subject::function({shaped, shaped}, {shaped},
                           body + "return %y :" + tensor)
      .evaluate({a, b})[0];
}

TEST(Operators, FloatArithmetic) {
  Numbers a = {1, 2, 3, kNaN}, b = {2, 2, -2, 1};
  for (const auto &[op, y] : std::vector<std::pair<std::string, Numbers>>{
           {"arith.subf", {-1, 0, 5, kNaN}},
           {"arith.divf", {0.5, 1, -1.5, kNaN}},
           {"arith.maximumf", {2, 2, 3, kNaN}},
           {"arith.minnumf", {1, 2, -2, 1}},
           {"math.powf", {1, 4, 1.0 / 9, kNaN}},
           {"math.copysign", {1, 2, -3, kNaN}},
           {"arith.cmpf ogt", {0, 0, 1, 0}},
           {"arith.cmpf one", {1, 0, 1, 0}},
           {"arith.cmpf ord", {1, 1, 1, 0}},
           {"arith.cmpf ueq", {0, 1, 0, 1}},
           {"arith.cmpf ule", {1, 1, 0, 1}},
           {"arith.cmpf une", {1, 0, 1, 1}},
           {"arith.cmpf uno", {0, 0, 0, 1}}})
    EXPECT_THAT(apply(op, "f32", a, b), near(y)) << op;
}

TEST(Operators, Functions) {
  for (const auto &[op, y] : std::vector<std::pair<std::string, double>>{
           {"log", -0.693147},  {"log2", -1},       {"log10", -0.301030},
           {"log1p", 0.405465}, {"exp2", 1.414214}, {"expm1", 0.648721},
           {"rsqrt", 1.414214}, {"cbrt", 0.793701}, {"erf", 0.520500},
           {"erfc", 0.479500},  {"sin", 0.479426},  {"cos", 0.877583},
           {"tan", 0.546302},   {"atan", 0.463648}, {"sinh", 0.521095},
           {"cosh", 1.127626},  {"round", 1},       {"roundeven", 0},
           {"ceil", 1},         {"floor", 0}})
    EXPECT_THAT(Subject::function({"f32"}, {"f32"},
                                  "%y = math." + op +
                                      " %a : tensor<f32>\n"
                                      "return %y : tensor<f32>")
                    .evaluate({{0.5}}),
                ElementsAre(near({y})))
        << op;
}

TEST(Operators, Bitcast) {
  EXPECT_THAT(Subject::function({"2xf16"}, {"2xi16"}, R"(
                %y = arith.bitcast %a : tensor<2xf16> to tensor<2xi16>
                return %y : tensor<2xi16>)")
                  .evaluate({{1, -2}}),
              ElementsAre(Numbers{0x3c00, 0xc000 - 0x10000}));
}

TEST(Operators, IntegerArithmetic) {
  Numbers a = {-7, 100, 2}, b = {2, 3, 2};
  for (const auto &[op, y] : std::vector<std::pair<std::string, Numbers>>{
           {"arith.muli", {-14, 44, 4}},
           {"arith.divsi", {-3, 33, 1}},
           {"arith.floordivsi", {-4, 33, 1}},
           {"arith.ceildivsi", {-3, 34, 1}},
           {"arith.divui", {124, 33, 1}},
           {"arith.remsi", {-1, 1, 0}},
           {"arith.shrsi", {-2, 12, 0}},
           {"arith.shrui", {62, 12, 0}},
           {"arith.shli", {-28, 32, 8}},
           {"arith.xori", {-5, 103, 0}},
           {"arith.maxui", {-7, 100, 2}},
           {"arith.minsi", {-7, 3, 2}},
           {"arith.cmpi slt", {1, 0, 0}},
           {"arith.cmpi ule", {0, 0, 1}}})
    EXPECT_EQ(apply(op, "i8", a, b), y) << op;
}

} // namespace
} // namespace dnn::reference
