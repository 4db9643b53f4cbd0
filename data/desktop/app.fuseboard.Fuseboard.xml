<?xml version="1.0" encoding="UTF-8"?>
<mime-info xmlns="http://www.freedesktop.org/standards/shared-mime-info">
  <mime-type type="application/x-fuseboard+json">
    <comment>Fuseboard graph</comment>
    <sub-class-of type="application/json"/>
    <icon name="app.fuseboard.Fuseboard"/>
    <glob pattern="*.fuse.json" weight="60"/>
  </mime-type>
</mime-info>
