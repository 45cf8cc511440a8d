//! The name server of a confined process. Each name gets an address of its own, by which a
//! connection tells us the host that it is meant for.

use std::net::{IpAddr, Ipv4Addr, UdpSocket};
use std::{fs, io};

use crate::net::ANY_LOOPBACK_PORT;
use crate::process::sandbox::{Denial, Denials};

/// Retired, so that no host has it. Unlike a private network, it passes servers' guards against
/// requests to the inside. No packet is ever sent there.
const NETWORK: [u8; 3] = [192, 88, 99];
const ADDRESSES: usize = 254;

const HEADER: usize = 12;
const A: u16 = 1;
const PTR: u16 = 12;
const AAAA: u16 = 28;
const HTTPS: u16 = 65;

pub struct Names {
    pub socket: UdpSocket,
    /// By address, starting at 1. When all are taken, the oldest is given anew.
    known: Vec<String>,
    given: usize,
    /// Each with a dot in front. A resolver may try a name with these appended first.
    search_domains: Vec<String>,
    /// Many runtimes look it up as they start, and `/etc/hosts` may lack it.
    machine: String,
    denials: Denials,
}

impl Names {
    pub fn new(denials: Denials) -> io::Result<Self> {
        let socket = UdpSocket::bind(ANY_LOOPBACK_PORT)?;
        socket.set_nonblocking(true)?;
        let settings = fs::read_to_string("/etc/resolv.conf").unwrap_or_default();
        let machine = fs::read_to_string("/proc/sys/kernel/hostname").unwrap_or_default();
        Ok(Self {
            socket,
            machine: machine.trim().to_lowercase(),
            known: vec![String::new(); ADDRESSES],
            given: 0,
            search_domains: search_domains(&settings),
            denials,
        })
    }

    /// The name that `address` was given to. Its look-up has now led to a connection.
    pub fn connected(&self, address: IpAddr) -> Option<String> {
        let IpAddr::V4(address) = address else {
            return None;
        };
        let [network @ .., last] = address.octets();
        let name = self.known.get(usize::from(last).checked_sub(1)?)?;
        let name = Some(name.clone()).filter(|name| network == NETWORK && !name.is_empty())?;
        self.denials.withdraw(&Denial::LookUp(name.clone()));
        Some(name)
    }

    pub fn serve(&mut self) {
        let mut query = [0; 512];
        if let Ok((length, asker)) = self.socket.recv_from(&mut query)
            && let Some(reply) = self.reply(&query[..length])
        {
            let _ = self.socket.send_to(&reply, asker);
        }
    }

    fn reply(&mut self, query: &[u8]) -> Option<Vec<u8>> {
        let (asked, kind, end) = question(query)?;
        let mut domains = self.search_domains.iter();
        let bare = domains.find_map(|domain| asked.strip_suffix(domain));
        let is_whole = |bare: &&str| bare.contains('.') || self.is_local(bare);
        let name = bare.filter(is_whole).unwrap_or(&asked);
        // These come beside the question for an address, or only adorn a log.
        if ![AAAA, HTTPS, PTR].contains(&kind) && !self.is_local(name) {
            self.denials.add(Denial::LookUp(name.into()));
        }
        // A success with recursion, one question, and an answer only for an address.
        let counts = [0x81, 0x80, 0, 1, 0, u8::from(kind == A), 0, 0, 0, 0];
        let mut reply = [&query[..2], &counts, &query[HEADER..end]].concat();
        if kind == A {
            // The name of the question, the type and class, no time to live, and four bytes.
            reply.extend([0xc0, HEADER as u8, 0, 1, 0, 1, 0, 0, 0, 0, 0, 4]);
            reply.extend(self.address_of(name).octets());
        }
        Some(reply)
    }

    fn address_of(&mut self, name: &str) -> Ipv4Addr {
        if self.is_local(name) {
            return Ipv4Addr::LOCALHOST;
        }
        let index = self.known.iter().position(|known| known == name);
        let index = index.unwrap_or_else(|| {
            let next = self.given % ADDRESSES;
            (self.known[next], self.given) = (name.into(), self.given + 1);
            next
        });
        let [a, b, c] = NETWORK;
        Ipv4Addr::new(a, b, c, index as u8 + 1)
    }

    fn is_local(&self, name: &str) -> bool {
        name == self.machine || name.rsplit('.').next() == Some("localhost")
    }
}

pub fn is_made_up(address: IpAddr) -> bool {
    matches!(address, IpAddr::V4(address) if address.octets().starts_with(&NETWORK))
}

fn search_domains(settings: &str) -> Vec<String> {
    let lists = settings.lines().filter_map(|line| {
        let (key, list) = line.split_once([' ', '\t'])?;
        ["search", "domain"].contains(&key).then_some(list)
    });
    let domains = lists.flat_map(str::split_whitespace);
    let dotted = |domain: &str| format!(".{}", domain.trim_end_matches('.').to_lowercase());
    domains.map(dotted).collect()
}

/// The name and the type that a query asks for, and where its question ends.
fn question(query: &[u8]) -> Option<(String, u16, usize)> {
    let (mut labels, mut at) = (Vec::new(), HEADER);
    while let length @ 1.. = usize::from(*query.get(at)?) {
        let label = query.get(at + 1..=at + length)?;
        labels.push(label.to_ascii_lowercase().escape_ascii().to_string());
        at += length + 1;
    }
    let [high, low, _, _] = *query.get(at + 1..)?.first_chunk()?;
    Some((labels.join("."), u16::from_be_bytes([high, low]), at + 5))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn query(name: &str, kind: u16) -> Vec<u8> {
        let mut query = vec![7, 7, 1, 0, 0, 1, 0, 0, 0, 0, 0, 0];
        for label in name.split('.') {
            query.push(label.len() as u8);
            query.extend(label.bytes());
        }
        [&query[..], &[0], &kind.to_be_bytes(), &[0, 1]].concat()
    }

    fn address(names: &mut Names, name: &str) -> IpAddr {
        let reply = names.reply(&query(name, A)).unwrap();
        IpAddr::from(*reply.last_chunk::<4>().unwrap())
    }

    #[test]
    fn an_address_leads_back_to_its_name_without_the_search_domain() {
        let denials = Denials::default();
        let mut names = Names::new(denials.clone()).unwrap();
        names.search_domains = search_domains("# search no.test\nsearch\tsvc.test Corp.test.\n");
        for number in 0..2 * ADDRESSES {
            let found = address(&mut names, &format!("API.{number}.test.corp.test"));
            assert_eq!(names.connected(found), Some(format!("api.{number}.test")));
        }
        assert_eq!(denials.since(0), []);
        assert_eq!(names.connected([127, 0, 0, 1].into()), None);

        names.machine = "desk".into();
        for local in ["app.localhost", "Desk", "desk.corp.test"] {
            assert!(address(&mut names, local).is_loopback());
        }
        address(&mut names, "wiki.corp.test");
        names.reply(&query("six.test", AAAA)).unwrap();
        names.reply(&query("mail.test", 15)).unwrap();
        let left = ["wiki.corp.test", "mail.test"].map(|name| Denial::LookUp(name.into()));
        assert_eq!(denials.since(0), left);
    }

    #[test]
    fn a_query_that_is_cut_short_gets_no_reply() {
        let (mut names, whole) = (Names::new(Denials::default()).unwrap(), query("a.test", A));
        for length in 0..whole.len() {
            assert_eq!(names.reply(&whole[..length]), None);
        }
    }
}
