<?xml version="1.0" encoding="UTF-8"?>
<!-- What NVRTC can include, by its path under core/. -->
<gresources>
  <gresource prefix="/fuseboard">
    <file>tensor/portable.h</file>
    <file>tensor/scalar.h</file>
    <file>tensor/random.h</file>
    <file>ir/band.h</file>
    <file>ir/modes.h</file>
    <file>ir/pointwise.h</file>
    <file>ir/pointwise-real.inc</file>
    <file>gpu/generate/common.cuh</file>
    <file>gpu/reference/data.cu</file>
    <file>gpu/generate/fused.cu</file>
    <file>gpu/reference/look.cu</file>
    <file>gpu/generate/cells.cuh</file>
    <file>gpu/reference/plain-args.h</file>
    <file>gpu/reference/plain-attention.cu</file>
    <file>gpu/reference/plain-map.cu</file>
    <file>gpu/reference/plain-narrow-tile.cuh</file>
    <file>gpu/reference/plain-pick.cu</file>
    <file>gpu/reference/plain-product.cu</file>
    <file>gpu/reference/plain-row.cu</file>
    <file>gpu/reference/plain-tile.cuh</file>
    <file>gpu/reference/plain.cuh</file>
    <file>gpu/generate/rows.cuh</file>
    <file>gpu/products/ampere.cu</file>
    <file>gpu/products/fragments.cu</file>
    <file>gpu/products/hopper.cu</file>
    <file>gpu/products/instructions.cu</file>
    <file>gpu/products/patch.cu</file>
    <file>gpu/products/pipeline.cu</file>
    <file>gpu/products/result.cu</file>
    <file>gpu/products/stream.cu</file>
    <file>gpu/products/swap-ab.cu</file>
    <file>gpu/products/tiles.cu</file>
  </gresource>
</gresources>
