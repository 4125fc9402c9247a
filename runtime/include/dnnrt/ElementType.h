// The element types of operands, and exact conversions to and from double.

#ifndef DNNRT_ELEMENTTYPE_H
#define DNNRT_ELEMENTTYPE_H

#include <cstdint>
#include <optional>
#include <string_view>

namespace dnn::rt {

/// The values are stored in bundles and are those of dnn_element_type_t.
enum class ElementType : uint8_t {
  F32,
  F16,
  BF16,
  F64,
  I8,
  I16,
  I32,
  I64,
  U8,
  U16,
  U32,
  U64,
  F8E4M3FN,
  F8E5M2,
  F8E4M3FNUZ,
  F8E5M2FNUZ,
  Last = F8E5M2FNUZ,
};

int getByteWidth(ElementType type);
bool isFloat(ElementType type);
bool isUnsigned(ElementType type);

/// "f16", "i8", "u8", "f8E4M3FN", ...
const char *getName(ElementType type);
std::optional<ElementType> parseElementType(std::string_view name);

/// The bits of precision of a float type, the hidden one included: 11 for f16.
int getPrecision(ElementType type);
/// The largest finite value.
double getLargest(ElementType type);
/// The smallest positive normal value of a float type.
double getSmallestNormal(ElementType type);

/// Reads one element. Exact, but for 64-bit integers beyond 2^53.
double loadElement(ElementType type, const void *address);

/// Writes one element, rounding once to nearest even. Floats overflow to
/// infinity, or to NaN in a type that has none. Integers saturate.
void storeElement(ElementType type, double value, void *address);

/// What `value` becomes when it is stored as `type`.
double roundTo(ElementType type, double value);

/// The byte with which unwritten outputs are filled: NaN in float types.
uint8_t getPoisonByte(ElementType type);

} // namespace dnn::rt

#endif // DNNRT_ELEMENTTYPE_H
