<?xml version="1.0" encoding="UTF-8"?>
<component type="desktop-application">
  <id>app.fuseboard.Fuseboard</id>
  <name>Fuseboard</name>
  <summary>Draw cuDNN graphs and run them live</summary>
  <metadata_license>CC0-1.0</metadata_license>
  <description>
    <p>
      Fuseboard is a node editor for tensor graphs. Each edit runs on the GPU, or on the CPU where
      there is none, and the canvas shows which ops were fused, what ran them and how long they took.
    </p>
    <ul>
      <li>Types and shapes on each wire, and errors with one-click fixes</li>
      <li>Statistics, heat maps and histograms of any tensor</li>
      <li>Kernels that are checked against a reference before they are timed</li>
      <li>Export to cudnn-frontend, Python, C++ and PyTorch</li>
    </ul>
  </description>
  <launchable type="desktop-id">app.fuseboard.Fuseboard.desktop</launchable>
  <provides>
    <binary>fuseboard</binary>
    <mediatype>application/x-fuseboard+json</mediatype>
  </provides>
  <requires>
    <display_length compare="ge">640</display_length>
  </requires>
  <supports>
    <control>keyboard</control>
    <control>pointing</control>
  </supports>
  <content_rating type="oars-1.1"/>
</component>
