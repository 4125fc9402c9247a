// The registers that tell a thread where it is: %tid, %ctaid and their kin.
#include "Machine.h"

namespace ptxsim {
namespace {

struct Thread {
  const Launch &launch;
  const Block &block;
  unsigned index;
};

/// A scalar is the x of its vector.
constexpr struct {
  std::string_view name;
  Dim3 (*read)(Thread);
} specialRegisters[] = {
    {"%tid", [](Thread t) { return unflatten(t.index, t.launch.block); }},
    {"%ntid", [](Thread t) { return t.launch.block; }},
    {"%ctaid", [](Thread t) { return t.block.id; }},
    {"%nctaid", [](Thread t) { return t.launch.grid; }},
    {"%clusterid", [](Thread t) { return t.block.cluster->id; }},
    {"%nclusterid", [](Thread t) { return clustersInGrid(t.launch); }},
    {"%cluster_ctaid", [](Thread t) { return t.block.idInCluster; }},
    {"%cluster_nctaid", [](Thread t) { return t.launch.cluster; }},
    {"%cluster_ctarank", [](Thread t) { return Dim3{t.block.rank}; }},
    {"%cluster_nctarank",
     [](Thread t) { return Dim3{uint32_t(volume(t.launch.cluster))}; }},
    {"%laneid", [](Thread t) { return Dim3{t.index % warpSize}; }},
    {"%warpid", [](Thread t) { return Dim3{t.index / warpSize}; }},
    {"%lanemask_lt",
     [](Thread t) { return Dim3{Mask(lowBits(t.index % warpSize))}; }},
    {"%dynamic_smem_size",
     [](Thread t) { return Dim3{t.launch.dynamicSharedBytes}; }},
    {"WARP_SZ", [](Thread) { return Dim3{warpSize}; }}};

} // namespace

std::optional<unsigned> findSpecialRegister(std::string_view name) {
  unsigned axis = 0;
  if (name.ends_with(".x") || name.ends_with(".y") || name.ends_with(".z")) {
    axis = name.back() - 'x';
    name.remove_suffix(2);
  }
  for (unsigned index = 0; index < std::size(specialRegisters); ++index)
    if (specialRegisters[index].name == name)
      return index * 3 + axis;
  return std::nullopt;
}

uint32_t readSpecialRegister(unsigned special, const Warp &warp,
                             unsigned lane) {
  Thread thread{warp.block->cluster->launch, *warp.block,
                warp.index * warpSize + lane};
  return specialRegisters[special / 3].read(thread)[special % 3];
}

} // namespace ptxsim
