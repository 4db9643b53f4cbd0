<?xml version="1.0" encoding="UTF-8"?>
<gresources>
  <gresource prefix="/org/fuseboard/examples">
    <file>01-first-graph.fuse.json</file>
    <file>02-grouped-matmul.fuse.json</file>
    <file>03-fp8-matmul.fuse.json</file>
    <file>04-softmax-sink.fuse.json</file>
    <file>05-resample.fuse.json</file>
    <file>06-slice.fuse.json</file>
    <file>07-attention-by-hand.fuse.json</file>
    <file>08-attention-sink.fuse.json</file>
    <file>09-rope.fuse.json</file>
    <file>10-swiglu.fuse.json</file>
    <file>11-moe-layer.fuse.json</file>
    <file>12-fp8-key-gradient.fuse.json</file>
    <file>13-gpt2-block.fuse.json</file>
    <file>14-resnet-18.fuse.json</file>
    <file>15-llama.fuse.json</file>
    <file>16-paged-decode.fuse.json</file>
    <file>17-gpt-oss-experts.fuse.json</file>
    <file>18-block-scaled-fp8.fuse.json</file>
    <file>19-training-step.fuse.json</file>
    <file>20-fp8-training.fuse.json</file>
  </gresource>
</gresources>
