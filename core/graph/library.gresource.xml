<?xml version="1.0" encoding="UTF-8"?>
<gresources>
  <gresource prefix="/app/fuseboard">
    <file>library.fuse.json</file>
  </gresource>
</gresources>
