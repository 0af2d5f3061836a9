//! Takes a new VM to where a program can run.

use merapi_host::ClassSources;
use merapi_runtime::{Result, Thread, args};

use crate::VmOptions;

impl VmOptions {
    /// Makes `thread` the main thread, and starts the class library and the agents. The error is a report to print.
    pub fn boot(&self, thread: &mut Thread) -> std::result::Result<(), String> {
        if !self.is_embedded {
            merapi_runtime::install_crash_report(thread.vm());
        }
        let outcome =
            thread.boot().and_then(|()| self.start_additions(thread).map_err(|_| thread.describe_exception()));
        outcome.map_err(|cause| format!("Error occurred during initialization of VM\n{cause}").trim_end().to_owned())
    }

    fn start_additions(&self, thread: &mut Thread) -> Result<()> {
        ClassSources::append_to_class_path(thread)?;
        if self.management_agent {
            thread.call_static("jdk/internal/agent/Agent", "startAgent", "()V", args![])?;
        }
        self.agents
            .iter()
            .try_for_each(|agent| merapi_natives::start_agent(thread, &agent.jar, agent.arguments.as_deref()))
    }
}
