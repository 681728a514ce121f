//! Orders a call's work among the other uses of a cudarc buffer.
//!
//! cudarc keeps events for each buffer, but uses them only if the `CudaContext` object has made a
//! second stream itself. It knows nothing of a borrowed stream, or of those of another such object.

use std::sync::Mutex;

use cudarc::driver::{CudaEvent, CudaStream, DriverError, SyncOnDrop, result};

use super::context::is_capturing;

/// Makes the buffer's later uses wait for what is queued on `stream` when this is dropped.
///
/// A failure is left with the stream's context, as cudarc leaves its own.
pub struct Guard<'a> {
    stream: &'a CudaStream,
    later: Later<'a>,
}

/// How later uses find the work.
enum Later<'a> {
    /// They wait for this event, which nothing else can be recording.
    OwnEvent(&'a CudaEvent),
    /// They wait for this event, which other users of the buffer record too.
    SharedEvent(&'a CudaEvent),
    /// They are on the stream that made the buffer.
    Home(&'a CudaStream),
}

impl<'a> Guard<'a> {
    /// For device memory that was made on `home`, and for which cudarc gave `sync`.
    pub fn on_device(
        home: &'a CudaStream,
        stream: &'a CudaStream,
        sync: SyncOnDrop<'a>,
        is_exclusive: bool,
    ) -> Result<Option<Self>, DriverError> {
        // Without events the program has taken the order upon itself.
        let Some(event) = event_of(sync).filter(|_| home.context().is_event_tracking()) else {
            return Ok(None);
        };
        let later = if home.context().is_in_multi_stream_mode() {
            if is_exclusive { Later::OwnEvent(event) } else { Later::SharedEvent(event) }
        } else if *home == *stream || is_capturing(stream)? {
            // A graph's place in the order is that of its launch.
            return Ok(None);
        } else {
            stream.join(home)?;
            Later::Home(home)
        };
        Ok(Some(Self { stream, later }))
    }

    /// For pinned memory. The host waits for its event, so that is always recorded.
    pub fn pinned(stream: &'a CudaStream, sync: SyncOnDrop<'a>) -> Option<Self> {
        event_of(sync).map(|event| Self { stream, later: Later::SharedEvent(event) })
    }

    fn finish(&self) -> Result<(), DriverError> {
        match self.later {
            Later::OwnEvent(event) => record(event, self.stream),
            Later::SharedEvent(event) => {
                // A record replaces the one before, which may be another stream's.
                static RECORDING: Mutex<()> = Mutex::new(());
                let _alone = RECORDING.lock();
                self.stream.wait(event)?;
                record(event, self.stream)
            }
            Later::Home(home) => home.join(self.stream),
        }
    }
}

impl Drop for Guard<'_> {
    fn drop(&mut self) {
        let context = self.stream.context();
        context.record_err(self.finish().and_then(|()| context.bind_to_thread()));
    }
}

/// Takes over the event that `sync` may or may not have recorded.
fn event_of(mut sync: SyncOnDrop<'_>) -> Option<&CudaEvent> {
    match &mut sync {
        SyncOnDrop::Record(target) => target.take().map(|(event, _)| event),
        SyncOnDrop::Sync(_) => None,
    }
}

/// An event can be recorded only in its own context. There a stream that lives just for this can
/// wait for one of any other.
fn record(event: &CudaEvent, stream: &CudaStream) -> Result<(), DriverError> {
    if event.context() == stream.context() {
        return event.record(stream);
    }
    let done = stream.record_event(None)?;
    event.context().bind_to_thread()?;
    let handle = result::stream::create(result::stream::StreamKind::NonBlocking)?;
    // SAFETY: the stream is of this context, and the driver keeps it until its work is done.
    unsafe {
        let relay = event.context().wrap_borrowed_stream(handle);
        let recorded = relay.wait(&done).and_then(|()| event.record(&relay));
        recorded.and(result::stream::destroy(handle))
    }
}
