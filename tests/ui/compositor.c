#include "compositor.h"

#include "pointer-gestures.h"
#include "worker/protocol/lock.h"
#include "xdg-shell.h"

#include <poll.h>
#include <sys/socket.h>
#include <wayland-server.h>

#define CONTROL_MASK 4

struct _Compositor {
  GMutex lock; /* for all of this, and for libwayland */
  struct wl_display *display;
  struct wl_client *client;
  GHashTable *newest; /* of wl_resource, by the name of its interface */
  struct wl_resource *window, *entered, *focused, *buffer;
};

static struct wl_resource *
newest (Compositor *self, const char *interface)
{
  struct wl_resource *resource = g_hash_table_lookup (self->newest, interface);

  g_assert_nonnull (resource);
  return resource;
}

static guint32
now (void)
{
  return g_get_monotonic_time () / 1000;
}

static guint32
serial (Compositor *self)
{
  return wl_display_next_serial (self->display);
}

static int dispatch (const void *data, void *target, guint32 opcode,
                     const struct wl_message *message, union wl_argument *args);

static struct wl_resource *
create (Compositor *self, const struct wl_interface *interface, int version, guint32 id)
{
  struct wl_resource *resource = wl_resource_create (self->client, interface, version, id);

  wl_resource_set_dispatcher (resource, dispatch, NULL, self, NULL);
  g_hash_table_insert (self->newest, (char *)interface->name, resource);
  return resource;
}

static void
configure (Compositor *self, struct wl_resource *role)
{
  guint32 active = XDG_TOPLEVEL_STATE_ACTIVATED;
  struct wl_array states = { sizeof active, sizeof active, &active };

  if (g_str_equal (wl_resource_get_class (role), "xdg_popup"))
    xdg_popup_send_configure (role, 0, 0, 100, 100);
  else
    xdg_toplevel_send_configure (role, 0, 0, &states);
  xdg_surface_send_configure (newest (self, "xdg_surface"), serial (self));
}

/* Every request makes the object that it asks for, and few need more than that. */
static int
dispatch (const void *data, void *target, guint32 opcode, const struct wl_message *message,
          union wl_argument *args)
{
  Compositor *self = wl_resource_get_user_data (target);
  const char *name = message->name;
  gboolean creates = message->signature[strspn (message->signature, "0123456789")] == 'n';
  struct wl_resource *made =
    creates ? create (self, message->types[0], wl_resource_get_version (target), args[0].n) : NULL;

  if (g_str_equal (name, "destroy") || g_str_equal (name, "release")) {
    wl_resource_destroy (target);
  } else if (g_str_equal (name, "get_xdg_surface")) {
    g_hash_table_insert (self->newest, "surface with a role", args[1].o);
  } else if (g_str_equal (name, "get_toplevel")) {
    self->window = newest (self, "surface with a role");
    self->entered = self->focused = NULL;
    configure (self, made);
  } else if (g_str_equal (name, "get_popup")) {
    configure (self, made);
  } else if (g_str_equal (name, "frame")) {
    wl_callback_send_done (made, now ());
    wl_resource_destroy (made);
  } else if (g_str_equal (name, "attach")) {
    self->buffer = (struct wl_resource *)args[0].o;
  } else if (g_str_equal (name, "commit") && self->buffer) {
    wl_buffer_send_release (g_steal_pointer (&self->buffer));
  }
  return 0;
}

typedef struct {
  Compositor *compositor;
  const struct wl_interface *interface;
  int version;
} Global;

static void
on_bind (struct wl_client *client, void *data, guint32 version, guint32 id)
{
  const Global *global = data;
  struct wl_resource *resource = create (global->compositor, global->interface, version, id);

  if (global->interface == &wl_seat_interface)
    wl_seat_send_capabilities (resource, WL_SEAT_CAPABILITY_POINTER | WL_SEAT_CAPABILITY_KEYBOARD
                                           | WL_SEAT_CAPABILITY_TOUCH);
}

static gpointer
serve (gpointer data)
{
  Compositor *self = data;
  struct wl_event_loop *loop = wl_display_get_event_loop (self->display);
  struct pollfd requests = { wl_event_loop_get_fd (loop), POLLIN };

  while (poll (&requests, 1, -1) >= 0 || errno == EINTR) {
    FB_LOCK (&self->lock);

    wl_event_loop_dispatch (loop, 0);
    wl_display_flush_clients (self->display);
  }
  return NULL;
}

Compositor *
compositor_start (void)
{
  Compositor *self = g_new0 (Compositor, 1);
  const Global globals[] = {
    { self, &wl_compositor_interface, 4 },
    { self, &wl_data_device_manager_interface, 3 },
    { self, &zwp_pointer_gestures_v1_interface, 1 },
    { self, &wl_seat_interface, 5 },
    { self, &xdg_wm_base_interface, 1 },
  };
  g_autofree char *number = NULL;
  int ends[2];

  self->display = wl_display_create ();
  self->newest = g_hash_table_new (g_str_hash, g_str_equal);
  wl_display_init_shm (self->display);
  for (guint i = 0; i < G_N_ELEMENTS (globals); i++)
    wl_global_create (self->display, globals[i].interface, globals[i].version,
                      g_memdup2 (&globals[i], sizeof (Global)), on_bind);
  g_assert_no_errno (socketpair (AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends));
  self->client = wl_client_create (self->display, ends[0]);
  number = g_strdup_printf ("%d", ends[1]);
  g_setenv ("WAYLAND_SOCKET", number, TRUE);
  g_thread_unref (g_thread_new ("compositor", serve, self));
  return self;
}

static wl_fixed_t
fixed (double value)
{
  return wl_fixed_from_double (value);
}

void
compositor_move (Compositor *self, FbPoint at)
{
  FB_LOCK (&self->lock);
  struct wl_resource *pointer = newest (self, "wl_pointer");

  if (self->entered != self->window)
    wl_pointer_send_enter (pointer, serial (self), self->window, fixed (at.x), fixed (at.y));
  self->entered = self->window;
  wl_pointer_send_frame (pointer);
  wl_pointer_send_motion (pointer, now (), fixed (at.x), fixed (at.y));
  wl_pointer_send_frame (pointer);
}

void
compositor_hold_control (Compositor *self, gboolean held)
{
  FB_LOCK (&self->lock);

  wl_keyboard_send_modifiers (newest (self, "wl_keyboard"), serial (self), held ? CONTROL_MASK : 0,
                              0, 0, 0);
}

void
compositor_type (Compositor *self, int key)
{
  FB_LOCK (&self->lock);
  struct wl_resource *keyboard = newest (self, "wl_keyboard");

  if (self->focused != self->window)
    wl_keyboard_send_enter (keyboard, serial (self), self->window, &(struct wl_array){ 0 });
  self->focused = self->window;
  wl_keyboard_send_key (keyboard, serial (self), now (), key, WL_KEYBOARD_KEY_STATE_PRESSED);
  wl_keyboard_send_key (keyboard, serial (self), now (), key, WL_KEYBOARD_KEY_STATE_RELEASED);
}

void
compositor_scroll (Compositor *self, double dx, double dy)
{
  FB_LOCK (&self->lock);
  struct wl_resource *pointer = newest (self, "wl_pointer");

  wl_pointer_send_axis_source (pointer, WL_POINTER_AXIS_SOURCE_FINGER);
  wl_pointer_send_axis (pointer, now (), WL_POINTER_AXIS_HORIZONTAL_SCROLL, fixed (dx));
  wl_pointer_send_axis (pointer, now (), WL_POINTER_AXIS_VERTICAL_SCROLL, fixed (dy));
  wl_pointer_send_frame (pointer);
}

void
compositor_begin_pinch (Compositor *self)
{
  FB_LOCK (&self->lock);

  zwp_pointer_gesture_pinch_v1_send_begin (newest (self, "zwp_pointer_gesture_pinch_v1"),
                                           serial (self), now (), self->window, 2);
}

void
compositor_pinch (Compositor *self, double scale, FbPoint travel)
{
  FB_LOCK (&self->lock);

  zwp_pointer_gesture_pinch_v1_send_update (newest (self, "zwp_pointer_gesture_pinch_v1"), now (),
                                            fixed (travel.x), fixed (travel.y), fixed (scale), 0);
}

void
compositor_end_pinch (Compositor *self)
{
  FB_LOCK (&self->lock);

  zwp_pointer_gesture_pinch_v1_send_end (newest (self, "zwp_pointer_gesture_pinch_v1"),
                                         serial (self), now (), FALSE);
}

void
compositor_press (Compositor *self, int finger, FbPoint at)
{
  FB_LOCK (&self->lock);

  wl_touch_send_down (newest (self, "wl_touch"), serial (self), now (), self->window, finger,
                      fixed (at.x), fixed (at.y));
  wl_touch_send_frame (newest (self, "wl_touch"));
}

void
compositor_slide (Compositor *self, int finger, FbPoint at)
{
  FB_LOCK (&self->lock);

  wl_touch_send_motion (newest (self, "wl_touch"), now (), finger, fixed (at.x), fixed (at.y));
  wl_touch_send_frame (newest (self, "wl_touch"));
}

void
compositor_lift (Compositor *self, int finger)
{
  FB_LOCK (&self->lock);

  wl_touch_send_up (newest (self, "wl_touch"), serial (self), now (), finger);
  wl_touch_send_frame (newest (self, "wl_touch"));
}
