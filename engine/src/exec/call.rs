//! The one road of every operation: lease the views, get a plan, and hand it on.

use restride_kernels::WriteSlot;

use super::functions::erased::HostTwins;
use super::run::Runner;
use super::stream::{Backend, Consumer};
use crate::base::error::Error;
use crate::device::wire::Wire;
use crate::memory::counter::{Check, Counter};
use crate::memory::lease::Leases;
use crate::plan::steps::{Plan, Request};

pub struct Call<'a> {
    pub backend: Backend<'a>,
    pub leases: Leases<'a>,
    /// Those of the functions that the request names. They must take the items of its columns.
    pub twins: HostTwins<'a>,
    /// What carries the request's messages, if it has any.
    pub wire: Option<&'a dyn Wire>,
    /// What becomes of its count once the work is queued, and the room for the items that it counts.
    room: (Check<'a>, Option<usize>),
}

impl<'a> Call<'a> {
    #[inline]
    pub fn new(backend: Backend<'a>) -> Self {
        Self {
            backend,
            leases: Leases::new(backend.executor()),
            twins: HostTwins::default(),
            wire: None,
            room: (Check::ByTheCaller, None),
        }
    }

    /// Leases a count. If it is one of items, `room` is that of the shortest output that gets them.
    pub fn count(
        &mut self,
        counter: &'a mut Counter<'_>,
        room: Option<usize>,
    ) -> Result<WriteSlot, Error> {
        self.room = (counter.check, room);
        self.leases.count(&mut counter.view)
    }

    /// Plans a request that names only this call's leases, unless its plan is kept, and hands it on.
    #[inline(never)]
    pub fn finish(&self, request: &impl Request) -> Result<(), Error> {
        if let Some(kept) = self.backend.kept {
            kept.target.check_runs_at(self.backend.place())?;
            if let Some(plan) = kept.find(request) {
                return self.finish_with(request, plan);
            }
        }
        let mut plan = Plan::new();
        self.plan(request, &mut plan)?;
        self.finish_with(request, &plan)
    }

    /// A planner's large frame is off the stack again before the plan runs.
    #[inline(never)]
    fn plan(&self, request: &impl Request, plan: &mut Plan) -> Result<(), Error> {
        request.plan(self.backend.context()?, plan)
    }

    /// The same with a plan that was made for the request, and for this kind of place.
    #[inline]
    fn finish_with(&self, request: &impl Request, plan: &Plan) -> Result<(), Error> {
        let backend = self.backend;
        if let Some(rehearsal) = backend.rehearsal {
            return rehearsal.borrow_mut().add_plan(plan, backend.device());
        }
        if let Consumer::Keeper(_, kept) = backend.consumer {
            kept.borrow_mut().add(request, plan);
            return Ok(());
        }
        Runner { twins: self.twins, wire: self.wire, ..backend.runner() }
            .run(plan, &self.leases)?;
        if let Some(recorder) = backend.recorder {
            let HostTwins { marking, folding } = self.twins;
            let runs_closures =
                backend.device().is_none() && (marking.is_some() || folding.is_some());
            recorder.add(plan, self.leases.bindings(), !runs_closures && self.wire.is_none());
        }
        let (check, room) = self.room;
        check.finish(room)
    }
}
