//! Word lists for English and Chinese. Other languages rely on document frequency alone.

use crate::redact::pattern::among;

/// Function words, which say nothing of the subject.
const STOP_WORDS: &str = "a about again against all also am an and any anything are aren as at be because been being \
    both but by can could couldn d did didn do does doesn doing don during each else ever for from had hadn has hasn \
    have haven having he her here hers herself him himself his how i if in into is isn it its itself just ll m many \
    me might mine much must my myself no nor not of on onto or our ours ourselves please re s shall she should \
    shouldn so some something such t than that the their theirs them themselves then there these they this those to \
    too us ve very was wasn we were weren what when where whether which while who whom whose why will with would \
    wouldn you your yours yourself";

/// Words that more often frame a question than name its subject.
const FRAMING: &str = "after ago before between considered describe far get got instead kind kinds know likely long \
    mention mentioned more most off often other out over recall remember remind sort tell thing things through type \
    types up";

/// Words that turn up whatever the subject is: praise, size, spans of time and light verbs.
const COMMONPLACE: &str = "bad best better big come day first give go good great hour last little lot make minute month \
    new next nice old people place put really small take time today way week well year";

/// Chinese particles, pronouns and question words.
const CHINESE_STOP_WORDS: &str = "的了是在吗嗎呢吧啊么麼什哪怎谁誰何我你他她它们們这這那个個和与與或也都就把被很请請";

/// Forms of one word that the stemmer does not relate.
const FORMS: &str = "become became,begin began begun,bite bitten,blow blew blown,break broke broken,bring brought,\
    build built,buy bought,catch caught,choose chose chosen choice,come came,deal dealt,dig dug,draw drew drawn,\
    drink drank drunk,drive drove driven,eat ate eaten,fall fell fallen,feed fed,feel felt,fight fought,find found,\
    fly flew flown,forget forgot forgotten,freeze froze frozen,get got gotten,give gave given,go goes went gone,\
    grow grew grown,hang hung,hear heard,hide hid hidden,hold held,keep kept,know knew known,lead led,learn learnt,\
    leave left,lend lent,lose lost,make made,mean meant,meet met,pay paid,ride rode ridden,ring rang,run ran,\
    say said,see saw seen,seek sought,sell sold,send sent,shake shook,shoot shot,show shown,sing sang sung,sit sat,\
    sleep slept,speak spoke spoken,spend spent,stand stood,steal stole stolen,stick stuck,swim swam,take took taken,\
    teach taught,tell told,think thought,throw threw thrown,understand understood,wake woke,wear wore worn,win won,\
    write wrote written,die died dying,decide decision,child children,man men,woman women,person people,foot feet,\
    tooth teeth,mouse mice,wife wives,life lives,knife knives,shelf shelves,index indices,analysis analyses,\
    two 2,three 3,four 4,five 5,six 6,seven 7,eight 8,nine 9,ten 10,eleven 11,twelve 12,\
    color colour,favorite favourite,behavior behaviour,center centre,license licence,gray grey,theater theatre";

pub(crate) fn is_stop_word(word: &str) -> bool {
    among(word, STOP_WORDS)
}

pub(crate) fn is_framing(word: &str) -> bool {
    among(word, FRAMING)
}

pub(super) fn is_commonplace(word: &str) -> bool {
    among(word.strip_suffix('s').unwrap_or(word), COMMONPLACE)
}

pub(super) fn is_weekday(word: &str) -> bool {
    among(word.strip_suffix('s').unwrap_or(word), "monday tuesday wednesday thursday friday saturday sunday")
}

pub(super) fn is_chinese_stop_word(character: char) -> bool {
    CHINESE_STOP_WORDS.contains(character)
}

/// The other forms of a lowercase word, or of the word without a plural or progressive ending.
pub(super) fn other_forms(word: &str) -> impl Iterator<Item = &'static str> {
    let bases = ["", "s", "ing"].map(|ending| word.strip_suffix(ending).unwrap_or(word));
    let group = FORMS.split(',').find(|group| bases.iter().any(|base| among(base, group)));
    group.into_iter().flat_map(|group| group.split(' ')).filter(move |form| *form != word)
}

#[cfg(test)]
mod tests {
    #[test]
    fn irregular_forms_lead_to_each_other() {
        for (word, other) in [("keep", "kept"), ("keeping", "kept"), ("grown", "grow"), ("shelves", "shelf")] {
            assert!(super::other_forms(word).any(|form| form == other), "{word}");
        }
    }
}
