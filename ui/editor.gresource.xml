<?xml version="1.0" encoding="UTF-8"?>
<gresources>
  <gresource prefix="/app/fuseboard/Fuseboard">
    <file>canvas/picker.ui</file>
    <file>gallery.ui</file>
    <file>inspector/inspector.ui</file>
    <file>menus.ui</file>
    <file>palette/palette.ui</file>
    <file>quantize/dialog.ui</file>
    <file>style.css</file>
    <file>window.ui</file>
    <file>workspace.ui</file>
  </gresource>
  <gresource prefix="/app/fuseboard/Fuseboard/icons/scalable/apps">
    <file>app.fuseboard.Fuseboard.svg</file>
  </gresource>
  <gresource prefix="/app/fuseboard/Fuseboard/icons/scalable/actions">
    <file>fb-panel-bottom-symbolic.svg</file>
    <file>fb-panel-left-symbolic.svg</file>
    <file>fb-panel-right-symbolic.svg</file>
    <file>fb-tidy-symbolic.svg</file>
  </gresource>
</gresources>
