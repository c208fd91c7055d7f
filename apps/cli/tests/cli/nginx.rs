//! A real nginx on a free loopback port.

use std::net::TcpListener;
use std::process::{Child, Command};

use crate::Scratch;

pub(crate) struct Nginx {
    child: Child,
    pub(crate) origin: String,
}

impl Nginx {
    /// Its access log is `access.log` in `scratch`.
    pub(crate) fn start(scratch: &Scratch, upstreams: &str, locations: &str) -> Self {
        Self::listening(scratch, "", upstreams, locations)
    }

    /// Serves HTTP/2 over TLS. `pem` holds a certificate and its key.
    pub(crate) fn with_http2(scratch: &Scratch, pem: &str, locations: &str) -> Self {
        scratch.write("nginx.pem", pem);
        let keys = "ssl_certificate nginx.pem; ssl_certificate_key nginx.pem;";
        let mut nginx = Self::listening(scratch, "ssl http2", keys, locations);
        nginx.origin = nginx.origin.replace("http:", "https:");
        nginx
    }

    fn listening(scratch: &Scratch, options: &str, settings: &str, locations: &str) -> Self {
        let address = TcpListener::bind("127.0.0.1:0").and_then(|free| free.local_addr()).unwrap();
        let temporary = ["client_body", "proxy", "fastcgi", "uwsgi", "scgi"]
            .map(|kind| format!("{kind}_temp_path temp;"))
            .concat();
        let http = format!(
            "{temporary} access_log access.log combined; {settings} server {{ listen {address} {options}; {locations} }}"
        );
        scratch.write(
            "nginx.conf",
            format!("daemon off; master_process off; pid nginx.pid; events {{}} http {{ {http} }}"),
        );
        let mut child = Command::new("nginx")
            .args(["-e", "stderr", "-c", "nginx.conf", "-p"])
            .arg(scratch.path(""))
            .spawn()
            .unwrap();
        // It writes this once it listens. A connection would prove nothing: a child that another
        // test is starting may still hold our own listener.
        while !scratch.path("nginx.pid").exists() {
            assert!(child.try_wait().unwrap().is_none(), "nginx didn't start");
            std::thread::yield_now();
        }
        Self { child, origin: format!("http://{address}") }
    }
}

impl Drop for Nginx {
    fn drop(&mut self) {
        self.child.kill().and_then(|()| self.child.wait()).unwrap();
    }
}
