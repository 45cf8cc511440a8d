//! A step's answers to the forms that a server asks for.

use serde_json::json;

use crate::bent::{PYTHON, source};
use crate::support::{Project, Run};

/// Asks two forms in turn, in the way of each era, and reports the answers.
const ASKS_TWICE: &str = "
    def request(self, m):
        params = m['params']
        declared = params.get('capabilities', params.get('_meta', {}).get(META + 'clientCapabilities'))
        if declared is not None: self.may_ask = 'elicitation' in declared
        if params.get('name') != 'get_forecast' or not self.may_ask: return super().request(m)
        form = {'method': 'elicitation/create', 'params': {'message': 'Which?', 'requestedSchema': obj(word={'type': 'string'})}}
        reply = lambda result: self.send({'jsonrpc': '2.0', 'id': m['id'], 'result': result})
        said = params.get('requestState', '').split() + [it['content']['word'] for it in params.get('inputResponses', {}).values()]
        while len(said) < 2:
            if self.modern: return reply({'resultType': 'input_required', 'inputRequests': {'q': form}, 'requestState': ' '.join(said)})
            self.send({'jsonrpc': '2.0', 'id': len(said)} | form)
            answer = json.loads(sys.stdin.buffer.readline())
            if 'error' in answer: return reply(refusal('no answer'))
            said.append(answer['result']['content']['word'])
        reply({'resultType': 'complete'} | structured({'summary': ' '.join(said), 'degrees': 1}))
";

fn smoke(era: &str, answers: &str) -> Run {
    let run = json!([&*PYTHON, "-BS", "-c", source("Server", ASKS_TWICE)]);
    let config = format!(
        "[[server]]\nname = 's'\nrun = {run}\n[[server.test]]\nname = 't'\nsteps = [
         {{ call = 'get_forecast', args = {{ latitude = 1, longitude = 2 }}, answers = [{answers}], contains = 'high tide' }}]"
    );
    Project::with(&[("smoke.toml", &config)]).smoke(&["--era", era, "--test", "t"])
}

#[test]
fn answers_are_used_in_order_and_all_of_them() {
    for era in ["modern", "legacy"] {
        let both = "{ word = 'high' }, { word = 'tide' }";
        smoke(era, both).assert_clean().assert_verified(1);
        smoke(era, "{ word = 'high' }")
            .assert_finds("^skip .*(no answer is left|elicitation/create)")
            .assert_verified(0);
        smoke(era, &format!("{both}, {{ word = 'more' }}"))
            .assert_only(&["fail .*did not ask for 1 answer"]);
    }
}
