//! Which of our messages a reply belongs to, and what is wrong with its id.

use std::collections::BTreeMap;

use serde_json::Value;

use super::{Anomaly, brief};

/// Stands for one message that we sent.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Ticket(u64);

#[derive(Clone, Debug, PartialEq)]
pub enum Sent {
    Request {
        id: Value,
        method: String,
    },
    Notification {
        method: String,
    },
    /// A probe that may get no reply, or one without its id.
    Malformed {
        id: Option<Value>,
    },
    /// Our reply to the server's request.
    Answer,
}

#[derive(Debug, Default, PartialEq)]
pub struct Attribution {
    pub answers: Option<(Ticket, Sent)>,
    pub anomaly: Option<Anomaly>,
}

#[derive(Default)]
pub struct Ledger {
    issued: u64,
    open: BTreeMap<Ticket, Sent>,
    last_answered: Option<Value>,
}

impl Ledger {
    pub fn enter(&mut self, sent: Sent) -> Ticket {
        self.issued += 1;
        let ticket = Ticket(self.issued);
        self.open.insert(ticket, sent);
        ticket
    }

    pub fn is_open(&self, ticket: Ticket) -> bool {
        self.open.contains_key(&ticket)
    }

    pub fn close(&mut self, ticket: Ticket) -> Option<Sent> {
        self.open.remove(&ticket)
    }

    /// `post` is the HTTP request in whose response the reply came, and the status.
    pub fn attribute(&mut self, reply: &Value, post: Option<(Ticket, u16)>) -> Attribution {
        let got = reply.get("id");
        let ticket = post.map(|(ticket, _)| ticket).or_else(|| self.guess(got));
        let Some((ticket, sent)) = ticket.and_then(|ticket| self.open.remove_entry(&ticket)) else {
            return Attribution {
                answers: None,
                anomaly: Some(Anomaly::StrayReply(brief(reply))),
            };
        };
        let status = post.map_or(200, |(_, status)| status);
        let anomaly = match &sent {
            _ if (400..500).contains(&status) => None,
            // A legacy server's error handler need not know what the probe was.
            Sent::Request { method, .. } if status >= 500 && method == "server/discover" => None,
            Sent::Request { id, .. } if got.is_some_and(|got| same_id(id, got)) => None,
            Sent::Request { id, .. } => Some(Anomaly::WrongId {
                sent: id.clone(),
                got: got.cloned(),
            }),
            Sent::Notification { method } => Some(Anomaly::AnsweredNotification {
                method: method.clone(),
                reply: brief(reply),
            }),
            Sent::Malformed { .. } | Sent::Answer => None,
        };
        if matches!(sent, Sent::Request { .. }) && post.is_none() {
            self.last_answered = got.filter(|got| !got.is_null()).cloned();
            // Silence up to a later reply is what shows that a notification went unanswered.
            self.open.retain(|earlier, sent| {
                *earlier > ticket || !matches!(sent, Sent::Notification { .. })
            });
        }
        Attribution {
            answers: Some((ticket, sent)),
            anomaly,
        }
    }

    /// On a shared pipe only the id says what is being answered, and it may be the fault.
    fn guess(&self, got: Option<&Value>) -> Option<Ticket> {
        let newest = |wanted: &dyn Fn(&Sent) -> bool| {
            let mut open = self.open.iter().rev();
            open.find_map(|(ticket, sent)| wanted(sent).then_some(*ticket))
        };
        let notification = || newest(&|sent| matches!(sent, Sent::Notification { .. }));
        let request = || newest(&|sent| matches!(sent, Sent::Request { .. }));
        let Some(got) = got.filter(|got| !got.is_null()) else {
            let probe_or_notification =
                newest(&|sent| matches!(sent, Sent::Malformed { .. } | Sent::Notification { .. }));
            return probe_or_notification.or_else(request);
        };
        let by_id = newest(&|sent| match sent {
            Sent::Request { id, .. } | Sent::Malformed { id: Some(id) } => {
                same_id(id, got) || spelling(id) == spelling(got)
            }
            _ => false,
        });
        if by_id.is_some() || self.last_answered.as_ref() == Some(got) {
            return by_id;
        }
        notification().or_else(request)
    }
}

/// `1.0` is the number 1 to every JSON reader.
fn same_id(sent: &Value, got: &Value) -> bool {
    sent == got || sent.as_f64().is_some_and(|sent| got.as_f64() == Some(sent))
}

pub fn spelling(id: &Value) -> String {
    id.as_str().map_or_else(|| id.to_string(), str::to_owned)
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn request(id: Value) -> Sent {
        Sent::Request {
            id,
            method: "tools/list".into(),
        }
    }

    fn notification() -> Sent {
        Sent::Notification {
            method: "notifications/initialized".into(),
        }
    }

    /// For each reply, the position of what it answers and the kind of anomaly.
    fn attribute(sent: Vec<Sent>, replies: &[Value], status: Option<u16>) -> Vec<String> {
        let mut ledger = Ledger::default();
        let tickets: Vec<_> = sent.into_iter().map(|sent| ledger.enter(sent)).collect();
        let describe = |reply| {
            let found = ledger.attribute(reply, status.map(|status| (tickets[0], status)));
            let position = found.answers.map_or(0, |(ticket, _)| ticket.0);
            let anomaly = found
                .anomaly
                .map_or("fine".into(), |anomaly| format!("{anomaly:?}"));
            format!("{position} {}", anomaly.split([' ', '(']).next().unwrap())
        };
        replies.iter().map(describe).collect()
    }

    #[test]
    fn replies_may_come_in_any_order() {
        let sent = vec![request(json!(1)), request(json!("b")), request(json!(3))];
        let replies = [json!({"id": "b"}), json!({"id": 1.0}), json!({"id": 3})];
        assert_eq!(
            attribute(sent, &replies, None),
            ["2 fine", "1 fine", "3 fine"]
        );
    }

    #[test]
    fn a_converted_lost_or_invented_id_is_wrong() {
        let two = || vec![request(json!(1)), request(json!(2))];
        assert_eq!(attribute(two(), &[json!({"id": "1"})], None), ["1 WrongId"]);
        assert_eq!(
            attribute(two(), &[json!({"id": null}), json!({})], None),
            ["2 WrongId", "1 WrongId"]
        );
        assert_eq!(attribute(two(), &[json!({"id": 77})], None), ["2 WrongId"]);
    }

    #[test]
    fn a_second_reply_is_not_taken_for_the_next_one() {
        let sent = vec![request(json!(1)), request(json!(2))];
        let replies = [json!({"id": 1}), json!({"id": 1}), json!({"id": 2})];
        assert_eq!(
            attribute(sent, &replies, None),
            ["1 fine", "0 StrayReply", "2 fine"]
        );
    }

    #[test]
    fn a_notification_is_blamed_only_until_a_later_reply() {
        let sent = || vec![notification(), request(json!(1)), request(json!(2))];
        assert_eq!(
            attribute(sent(), &[json!({"id": null})], None),
            ["1 AnsweredNotification"]
        );
        assert_eq!(
            attribute(sent(), &[json!({"id": 0})], None),
            ["1 AnsweredNotification"]
        );
        assert_eq!(
            attribute(sent(), &[json!({"id": 1}), json!({})], None),
            ["2 fine", "3 WrongId"]
        );
        let later = vec![request(json!(1)), notification()];
        assert_eq!(
            attribute(later, &[json!({"id": 1}), json!({})], None),
            ["1 fine", "2 AnsweredNotification"]
        );
    }

    #[test]
    fn a_malformed_probe_may_be_answered_without_an_id() {
        let sent = || vec![Sent::Malformed { id: Some(json!(9)) }, request(json!(1))];
        assert_eq!(attribute(sent(), &[json!({"id": null})], None), ["1 fine"]);
        assert_eq!(
            attribute(sent(), &[json!({"id": 1}), json!({"id": 9})], None),
            ["2 fine", "1 fine"]
        );
    }

    #[test]
    fn only_a_4xx_body_may_lack_the_id() {
        let lost = [json!({"id": null})];
        assert_eq!(
            attribute(vec![request(json!(1))], &lost, Some(400)),
            ["1 fine"]
        );
        assert_eq!(
            attribute(vec![request(json!(1))], &lost, Some(200)),
            ["1 WrongId"]
        );
        assert_eq!(
            attribute(vec![request(json!(1))], &lost, Some(500)),
            ["1 WrongId"]
        );
        let probe = || {
            vec![Sent::Request {
                id: json!(1),
                method: "server/discover".into(),
            }]
        };
        assert_eq!(attribute(probe(), &lost, Some(500)), ["1 fine"]);
        assert_eq!(attribute(probe(), &lost, Some(200)), ["1 WrongId"]);
    }

    #[test]
    fn a_reply_to_something_else_settles_no_notification() {
        let sent = vec![notification(), Sent::Malformed { id: Some(json!(9)) }];
        assert_eq!(
            attribute(sent, &[json!({"id": 9}), json!({})], None),
            ["2 fine", "1 AnsweredNotification"]
        );
    }

    #[test]
    fn a_closed_entry_awaits_nothing() {
        let mut ledger = Ledger::default();
        let ticket = ledger.enter(notification());
        assert_eq!(
            [ledger.close(ticket), ledger.close(ticket)],
            [Some(notification()), None]
        );
    }
}
