//! The explorer: a local page on the same engine and result type as the command line.
//!
//! The page's query string is its whole state. A `panel` turns that into `--set` assignments on a scenario,
//! a `view` adds the sweep that is charted, `jobs` has `compare` run it, and `answer` adds the words. The
//! page only draws.

mod advice;
mod answer;
mod changes;
mod chart;
mod controls;
mod course;
mod guard;
mod jobs;
mod library;
mod panel;
mod range;
mod reading;
mod recording;
mod reference;
mod routes;
mod settings;
mod stand_ins;
mod standard;
mod stop;
mod view;

use std::io::{self, ErrorKind};
use std::net::{Ipv4Addr, SocketAddr, TcpListener};

use self::library::Library;
use crate::{Error, Result};

/// The explorer's server, listening on loopback but not yet answering.
///
/// ```
/// let explorer = prefixsim::serve::Explorer::bind(0, None)?;
/// assert!(explorer.url().starts_with("http://127.0.0.1:"));
/// # Ok::<(), prefixsim::Error>(())
/// ```
pub struct Explorer {
    listener: TcpListener,
    address: SocketAddr,
    library: Library,
    /// Where the page opens.
    query: String,
}

impl Explorer {
    /// Takes `port`, or any free one for 0. The page starts from `scenario`, a file or an experiment.
    pub fn bind(port: u16, scenario: Option<&str>) -> Result<Self> {
        let library = Library::new(scenario)?;
        let refused = |cause: io::Error| {
            let error = match cause.kind() {
                ErrorKind::AddrInUse => Error::new(format!("port {port} is already in use")),
                _ => Error::new(format!("cannot listen on port {port}: {cause}")),
            };
            error.help("choose another with --port N, or any free one with --port 0")
        };
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, port)).map_err(refused)?;
        let query = scenario
            .map(|name| {
                format!("?experiment={}", String::from_iter(form_urlencoded::byte_serialize(name.as_bytes())))
            })
            .unwrap_or_default();
        Ok(Self { address: listener.local_addr().map_err(refused)?, listener, library, query })
    }

    /// The page's address.
    pub fn url(&self) -> String {
        format!("http://{}/{}", self.address, self.query)
    }

    /// Answers until the process ends.
    pub fn serve(self) -> Result<()> {
        let router = routes::router(self.library);
        let serve = async {
            self.listener.set_nonblocking(true)?;
            axum::serve(tokio::net::TcpListener::from_std(self.listener)?, router).await
        };
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build();
        runtime
            .and_then(|runtime| runtime.block_on(serve))
            .map_err(|cause| Error::new(format!("the server stopped: {cause}")))
    }
}
