// Reads the kernels' names and arguments from a code object's MessagePack note.

#include "Loader/CodeObject.h"
#include "Machine/Fault.h"

#include "llvm/BinaryFormat/MsgPackReader.h"

using llvm::msgpack::Type;

namespace dnn::emu {
namespace {

constexpr uint64_t maxArgumentBytes = 1 << 16;

class MetadataReader {
public:
  explicit MetadataReader(std::string_view note)
      : reader(llvm::StringRef(note)) {}

  uint64_t number() {
    llvm::msgpack::Object object = next();
    if (object.Kind != Type::UInt &&
        (object.Kind != Type::Int || object.Int < 0))
      damaged("a size is not a number");
    return object.Kind == Type::UInt ? object.UInt : uint64_t(object.Int);
  }
  llvm::StringRef text() { return expect(Type::String).Raw; }

  template <typename F>
  void array(F readElement) {
    for (size_t left = expect(Type::Array).Length; left; --left)
      readElement();
  }
  template <typename F>
  void map(F readValue) {
    for (size_t left = expect(Type::Map).Length; left; --left)
      readValue(text());
  }

  void skip() {
    for (uint64_t left = 1; left; --left) {
      llvm::msgpack::Object object = next();
      if (object.Kind == Type::Array || object.Kind == Type::Map)
        left += object.Length * (object.Kind == Type::Map ? 2 : 1);
    }
  }

  [[noreturn]] static void damaged(const char *why) {
    fail(Status::InvalidImage, "damaged code object metadata: %s", why);
  }

private:
  llvm::msgpack::Object next() {
    llvm::msgpack::Object object;
    llvm::Expected<bool> more = reader.read(object);
    if (!more)
      damaged(llvm::toString(more.takeError()).c_str());
    if (!*more)
      damaged("it ends early");
    return object;
  }
  llvm::msgpack::Object expect(Type type) {
    llvm::msgpack::Object object = next();
    if (object.Kind != type)
      damaged("a field has the wrong type");
    return object;
  }

  llvm::msgpack::Reader reader;
};

KernelArgument readArgument(MetadataReader &in) {
  KernelArgument argument;
  in.map([&](llvm::StringRef key) {
    if (key == ".value_kind")
      argument.kind = in.text();
    else if (key == ".offset")
      argument.offset = in.number();
    else if (key == ".size")
      argument.size = in.number();
    else
      in.skip();
  });
  return argument;
}

KernelInfo readKernel(MetadataReader &in) {
  KernelInfo kernel;
  in.map([&](llvm::StringRef key) {
    if (key == ".name")
      kernel.name = in.text();
    else if (key == ".symbol")
      kernel.descriptorSymbol = in.text();
    else if (key == ".kernarg_segment_size")
      kernel.argumentBytes = in.number();
    else if (key == ".max_flat_workgroup_size")
      kernel.maxWorkgroupSize = in.number();
    else if (key == ".vgpr_count")
      kernel.vectorRegisters = in.number();
    else if (key == ".reqd_workgroup_size")
      in.array([&] { kernel.requiredWorkgroupSize.push_back(in.number()); });
    else if (key == ".args")
      in.array([&] { kernel.arguments.push_back(readArgument(in)); });
    else
      in.skip();
  });
  if (kernel.argumentBytes > maxArgumentBytes)
    MetadataReader::damaged("a kernel has over 64 KiB of arguments");
  for (const KernelArgument &argument : kernel.arguments)
    if (argument.offset > kernel.argumentBytes ||
        argument.size > kernel.argumentBytes - argument.offset)
      MetadataReader::damaged("an argument lies outside the kernel's segment");
  if (!kernel.requiredWorkgroupSize.empty() &&
      kernel.requiredWorkgroupSize.size() != 3)
    MetadataReader::damaged(
        "a required workgroup size has not three dimensions");
  return kernel;
}

} // namespace

std::vector<KernelInfo> readMetadata(std::string_view note) {
  MetadataReader in(note);
  std::vector<KernelInfo> kernels;
  in.map([&](llvm::StringRef key) {
    if (key == "amdhsa.kernels")
      in.array([&] { kernels.push_back(readKernel(in)); });
    else
      in.skip();
  });
  return kernels;
}

} // namespace dnn::emu
