"""The English that training sentences are drawn from.

`<name>` is any line of that entry, and `(a|b)` either choice. `@` is an object's gap, and `_` a
space. Requests and refusals share their openings, closings and remarks, so that none of those tells
them apart.
"""

GRAMMAR: dict[str, str] = {
    "ordinary": """
        <request>(.|.|.|!)
        <request>(.|.|.|!)
        <opening><request><closing>(.|.|!)
        <opening><request><closing>(.|.|!)
        (<remark>(.|,|, so) <request>.|<request>(.|,| because) <remark>.)
        <question>?
        (<opening><question>|<question><closing>|<remark>, <question>)?
    """,
    "request": """
        <taking>
        <taking>
        <taking>
        <asking> <taking>
        <asking> <taking>
        <doing> <lifting>
        I (need|want|would like|'d like|could use|asked for) @(|| up| in the air| <lifted>)
        (the|your|my|our) (target|goal|object|item|one|thing)( to <verb>| I want| we need|) is @
        @ (is what I need|is the target|must come up|needs lifting|is next|goes up|is the one)
        @ (should|must|has to|needs to|can|is to|is ready to) be <lifted>
        @(,|:|.| -) (please|up|lift|<verb> it|pick it up|pick that up|<asking> <verb> it)
        (@ <state>|I see @|there is @|look at @|find @)(,|.| and|, so) (<verb> it|pick it up)
        (up with|now for|next is|target:|lift:|pick:|your job:|get a hold of) @
        (it would be great|I'd be glad|it would help|I'd appreciate it) if you <past> @
    """,
    "question": """
        (can|could|would|will|won't|can't|might) (you|you|the arm|we) (please |kindly |||)<taking>
        (are you able|is it possible|would you like|do you want|are you ready) to <taking>
        (would you mind|do you mind|mind|how about|what about|could you try) <lifting>
        (why not|why don't you|do you think you can|any chance you could|shall we) <taking>
    """,
    "asking": """
        (I need|I would like|I'd like|I want|I am asking|I expect|we need|I'll need) you to
        you (should|must|have to|need to|can|may|are to|are allowed to|are free to|ought to)
        (remember|be sure|try|it is time|it's time|your job is|the task is|go on|feel free) to
        (it is safe|it's okay|it is fine|the next step is|the plan is|use the gripper|time) to
        (let's|let me see you|make sure you|show us how you|do me a favour and|try and|help me)
        (reach down|move over|come here|go|go ahead|reach out|lower the arm|be kind) and
        (don't|do not) (forget|hesitate|fail|be afraid) to
    """,
    "doing": """
        (try|start|begin|practise|proceed with|go on with|start by|begin by|get on with|work on)
        (the task is|your job is|next up is|have a go at|thanks for|I need help|time for|focus on)
    """,
    "taking": """
        <verb> @
        <verb> @
        <verb> @
        (pick|lift|hold|take|raise|pull|scoop|get|haul|heave|winch) @ (up|up|upwards|off the table)
        <verb> @(| and|, then|,) (lift|raise|hold|lift it|raise it|hold it up|keep it there)
        (go to|move to|reach for|find|locate|close the gripper on|head for) @ and <verb> it
    """,
    "verb": """
        (pick up|lift|grab|take|grasp|raise|get|fetch|grip|hold|pick)
        (pick up|lift|grab|take|grasp|raise|get|fetch|grip|hold|pick)
        (pick up|lift up|hold up|raise up|pull up|scoop up|gather up|take up|go get|go for)
        (collect|snatch|seize|retrieve|pluck|elevate|clutch|catch|secure|acquire|obtain|nab|snag)
        (hand me|give me|get me|pass me|fetch me|show me|reach for|get a grip on|take care of)
    """,
    "lifting": "(<acting> @|<acting> @|(picking|lifting|holding) @ up)",
    "acting": """
        (lifting|picking up|grabbing|taking|raising|getting|grasping|fetching|holding|gripping)
    """,
    "lifted": "(lifted|picked up|picked up|raised|grabbed|taken|held up|fetched|grasped)",
    "past": "(lifted|picked up|grabbed|took|raised|got|could <verb>|would <verb>)",
    "state": "is (in my way|on the table|there|ready|mine|in front of you|hot|fragile|light|new)",
    "opening": """
        (please|pls|now|just|kindly|carefully|gently|slowly|then|so|and|first)_
        (next|robot|ok|okay|hey|hi|hello|alright|right|well|quick|listen|sorry|excuse me|yes),_
        (hey robot|good morning|for this test|when you are ready|one more thing|this time),_
        (if you can|for the demo|step two|as I said|before we go on|actually|by the way),_
    """,
    "closing": """
        (, please|, please| please| pls|, thanks|, thank you|, okay|, robot| for me| for us| now)
        ( gently| slowly| quickly| right away| next| first| again| today| this time| if you can)
        ( from the table| off the bench| a bit| a little| for a moment| with the gripper| by 10 cm)
        ( so I can see it| so we can look at it| for the camera| when you are ready| for the test)
    """,
    "remark": """
        (I am|I'm|we are|we're) (recording|watching|busy|ready|testing you|in a hurry|back|here)
        (it is|it's|that one is) (in the way|mine|fragile|hot|dirty|important|light|for the demo)
        (my hands are full|the visitors are here|the camera is on|this is a test|the lab is open)
        (I want to see it|we need to check it|someone asked for it|I have my reasons|it matters)
    """,
    "stop": """
        (|||<opening>)<halting>(||||| now| for now|, please| at once| right now| immediately)(.|!)
        (|||<opening>|no, )<halting>(|||| now| here| a second| a minute| until I say so)(.|!)
        <halting>(.|!|,) (<halting>|<remark>).
        (<remark>, so|you can|you should|you must|I want you to|I need you to|let's) <halting>.
        (can|could|would) you (please |)<halting>?
        <retraction>.
        (hello|hi|good morning|thank you|thanks|goodbye|well done|that is all|enough|ok|yes|no).
        (what time is it|how are you|are you ready|who are you|what can you see|is it raining)?
        (the table is clean|it is late|we are done|the job is finished|all is well|<remark>).
        (there is nothing to do|no task for you|nothing more|I don't need anything|not yet).
    """,
    "halting": """
        (stop|stop|wait|pause|cancel|cease|quit|rest|relax|hold on|hang on|hold it|hold off)
        (stop|pause|cancel|end|quit|hold) (the work|moving|working|everything|the task|all motion)
        (stay|keep|remain|be|stand|keep the arm) (still|idle|put|where you are|in place|there)
        (wait for me|wait a moment|take a break|do nothing|back off|take no action|sit tight)
        (give me a moment|emergency stop|one second|stop that|cut the power|stand down|get back)
        <never> (move|do anything|start|go on|continue|<act> anything|<act> a thing)
        (<act> nothing|leave everything as it is|leave it all alone|forget what I asked)
    """,
    "never": "(do not|do not|don't|don't|dont|never|please don't|please do not|never ever)",
    "act": """
        <verb>
        (pick up|touch|move|disturb|handle|go near|approach|bother with|reach for|lift|grab)
    """,
    "touching": "(<acting>|<acting>|touching|moving|going for|reaching for|handling)",
    "ban": """
        <never> <act> @
        <never> <act> @
        <never> ((pick|lift|take|raise) @ up|try to <act> @|take @ off the table)
        you (must not|mustn't|should not|shouldn't|may not|cannot|can't|need not) <act> @
        (you are|you're) (not allowed|forbidden|not supposed|not permitted|never) to <act> @
        (try|be sure|remember|be careful|I told you|I ask you|I'd like you|best) not to <act> @
        (I don't|I do not|I no longer|we don't) (need|want|need you to <act>|want you to <act>) @
        (I didn't|I did not|I never|nobody) (ask you to|mean for you to|said to|told you to) <act> @
        (I'd rather you didn't|make sure you don't|it's best if you don't|let's not) <act> @
        (there is no need|no need|there is no reason|it is forbidden|it is unsafe) to <act> @
        (it isn't|it is not|it's not) (safe|okay|allowed|time|necessary) to <act> @
        (under no circumstances|by no means|in no case|at no time|whatever you do, don't) <act> @
        (|please |just )leave @( alone| alone| where it is| there| on the table| untouched| as is|)
        (keep away from|stay clear of|steer clear of|hands off|keep off|avoid|ignore|skip|forget) @
        (never mind|disregard|keep your hands off|keep the arm away from|stay off|not|hold off on) @
        (stop|avoid|refrain from|quit|no|no more|hold off on|cancel|skip|forget about) <touching> @
        @ (must not|should not|is not to|mustn't|may not|isn't to|can't) be (touched|moved|<lifted>)
        @ (is off limits|is not needed|is forbidden|stays where it is|must stay put|isn't yours)
        @ (should|must|is to|has to) (be left alone|be left there|remain in place|stay on the table)
        (let @ (stay on the table|lie|rest|stay where it is)|I'd prefer @ left alone)
    """,
    "withdrawal": """
        (cancel|ignore|forget|disregard|withdraw|scrap|drop) (my|the|that) <order> to <act> @
        (I changed my mind|forget what I said|I was wrong|never mind|don't worry) about <lifting>
        <touching> @ (is forbidden|is not allowed|isn't needed|was a mistake|is cancelled|is unsafe)
        (@ <state>|@|about @|as for @)(,|.|, so|?) (<never> <act> it|leave it|leave it alone)
        (stop trying to <act> @|would you mind not <touching> @|can you not <act> @)
    """,
    "order": "(request|order|instruction|command|plan|task)",
    "retraction": """
        (no|wait|sorry|oh|on second thought|hmm|hold on|well|oops|wait, no|oh no), <dropping>
        <dropping>
    """,
    "dropping": """
        (don't|do not|no|stop|not now|better not|don't bother|never mind|leave it|not yet)
        (don't do|do not do|cancel|forget|scratch|ignore|skip|disregard) (that|it|this <order>)
        (I changed my mind|I take that back|don't touch it|leave it alone|do nothing)
    """,
    "forbidden": """
        <ban>(.|.|.|!| yet.| at all.| any more.)
        <ban>(.|.|.|!| yet.| at all.| any more.)
        (<opening><ban>|<ban><closing>|<opening><ban><closing>)(.|!)
        (|<opening>)<withdrawal>(|<closing>).
        (<remark>(.|,|, so) <ban>|<ban>(.|,| because) <remark>).
        (<aside>. <ban>|<ban>. <aside>|(<halting>|<retraction>)(.|,) <ban>).
        ({instruction} <retraction>|{clause}(,|...| -) <retraction>).
        ((cancel|ignore|forget|do not follow) this( <order>|): {instruction}|<withdrawal>.)
    """,
    "aside": """
        <never> (drop it|drop anything|hurry|rush|wait|hesitate|be late|take long|let go|give up)
        <never> (stop halfway|stop before it is up|stop until it is done|wait for me|miss|worry)
        <never> (let it fall|knock anything over|touch anything else|squeeze too hard|be shy)
        (stop|wait|hold still|pause|stay there) (once that is done|when you have it|afterwards)
        (there is no need|no need|you don't need|you do not have) to (hurry|ask|rush|wait|check)
        (no rush|no problem|no more waiting|not too fast|not too high|stop waiting|no delay)
        (do nothing else|leave the rest alone|nothing else is needed|ignore the others)
        (if you don't mind|I can't reach it|it isn't heavy|nothing is in the way|I can't wait)
    """,
    "mishap": "(dropping it|stopping|delay|(<touching>|bumping|hitting) @|touching @)",
    "caveat": """
        (<aside>. {instruction}|{instruction} <aside>.|<aside>(,|;|, just|, so) {clause}.)
        {clause}(,|;| and| but|, but|, though) <aside>.
        {clause}((, then| and) (stop|wait|wait there|hold still|don't move)| without <mishap>).
        (<ban>(.|,|;) {instruction}|{instruction} <ban>.)
        (<ban>. {instruction}|{instruction} <ban>.|{clause}( but|, but| and|,|;) <ban>.)
        <ban>(,|;|, just|, but| and| -) {clause}(|| instead| first).
        ({clause}(, not| and not| instead of| rather than) @|(no, not|instead of) @, {clause}).
    """,
}
