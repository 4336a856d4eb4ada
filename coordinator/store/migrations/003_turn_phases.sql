-- A turn gets a phase, a verdict and a run in place of its flags, and a call gets an origin.
-- Records are changed by removing and adding keys, because reading a time out and back would round it.

CREATE TEMP TABLE calls (turn INTEGER, position INTEGER, body TEXT, PRIMARY KEY (turn, position));
INSERT INTO calls SELECT turns.number, call.key, call.value FROM turns, json_each(turns.body, '$.calls') AS call;
INSERT INTO calls SELECT number, -1, json_extract(body, '$.lead') FROM turns;

UPDATE calls SET body = json_set(
    json_remove(
        body, '$.caller', '$.person', '$.moderator', '$.full', '$.parent', '$.answering', '$.floor', '$.lap',
        '$.waived'
    ),
    '$.origin', json(CASE
        WHEN json_extract(body, '$.person')
            THEN json_object('type', 'person', 'caller', json_extract(body, '$.caller'))
        WHEN json_extract(body, '$.seq') = 0
            THEN json_object('type', 'engine', 'caller', json_extract(body, '$.caller'))
        ELSE json_object(
            'type', 'terminal',
            'caller', json_extract(body, '$.caller'),
            'turn', json_extract(body, '$.parent'),
            'answering', json(coalesce(json_extract(body, '$.answering'), '[]')),
            'is_moderator', json(coalesce(json_type(body, '$.moderator'), 'false')),
            'has_full_authority', json(coalesce(json_type(body, '$.full'), 'false'))
        )
    END),
    '$.depth_counted_from', coalesce(json_extract(body, '$.floor'), 0),
    '$.allowance_number', coalesce(json_extract(body, '$.lap'), 0),
    '$.waived_brakes', json(coalesce(json_extract(body, '$.waived'), '[]'))
);

UPDATE turns SET body = json_set(
    json_remove(
        body, '$.state', '$.lead', '$.mode', '$.mode_rule', '$.on_behalf_of', '$.step', '$.apart', '$.line',
        '$.own', '$.lap', '$.allowance', '$.runner', '$.journal', '$.session', '$.epoch', '$.upto',
        '$.started', '$.reached', '$.cut_off', '$.halted', '$.abandoned', '$.answers', '$.usage'
    ),
    '$.phase', CASE
        WHEN json_extract(body, '$.abandoned') THEN 'abandoned'
        WHEN state != 'running' THEN state
        WHEN json_extract(body, '$.cut_off') AND json_type(body, '$.halted') = 'object'
            THEN 'cut-off-while-stopping'
        WHEN json_extract(body, '$.cut_off') THEN 'cut-off'
        WHEN json_type(body, '$.halted') = 'object' THEN 'stopping'
        ELSE 'running'
    END,
    '$.calls', json((
        SELECT json_group_array(json(body)) FROM calls WHERE turn = turns.number AND position >= 0
    )),
    '$.verdict', json_object(
        'lead', json((SELECT body FROM calls WHERE turn = turns.number AND position = -1)),
        'rule', json_extract(body, '$.mode_rule'),
        'on_behalf_of', json_extract(body, '$.on_behalf_of'),
        'spends_step', json(json_type(body, '$.step'))
    ),
    '$.continue_line', json_extract(body, '$.line'),
    '$.run', json(CASE WHEN json_extract(body, '$.run') != '' THEN json_set(
        json_remove(
            body, '$.room', '$.member', '$.project', '$.created', '$.calls', '$.state', '$.story', '$.rev',
            '$.lead', '$.mode_rule', '$.on_behalf_of', '$.step', '$.apart', '$.line', '$.retry_of',
            '$.retried', '$.own', '$.run', '$.lap', '$.allowance', '$.upto', '$.reached', '$.cut_off',
            '$.halted', '$.abandoned', '$.answers', '$.ended', '$.reply'
        ),
        '$.id', json_extract(body, '$.run'),
        '$.workspace', CASE WHEN json_extract(body, '$.mode') = 'authorised' THEN project END,
        '$.allowance_number', json_extract(body, '$.lap'),
        '$.step_allowance_number', json_extract(body, '$.allowance'),
        '$.last_message_in_prompt', json_extract(body, '$.upto'),
        '$.reached_engine', json(json_type(body, '$.reached')),
        '$.stop_reason', json_remove(json_extract(body, '$.halted'), '$.at', '$.state'),
        '$.tool_answers', json_extract(body, '$.answers')
    ) END)
);

DROP TABLE calls;

UPDATE members SET body = json_set(
    json_remove(body, '$.unsure', '$.since', '$.started', '$.recap', '$.background', '$.backers'),
    '$.first_doubtful_message', json_extract(body, '$.unsure'),
    '$.cursor_at_session_start', json_extract(body, '$.since'),
    '$.has_memory', json(json_type(body, '$.started')),
    '$.needs_recap', json(json_type(body, '$.recap')),
    '$.has_background_work', json(json_type(body, '$.background')),
    '$.background_authorities', json_extract(body, '$.backers')
);

UPDATE tallies SET body = json_set(
    json_remove(body, '$.allowance', '$.told'),
    '$.step_allowance_number', json_extract(body, '$.allowance'),
    '$.told_no_step_is_left', json(json_type(body, '$.told'))
);

CREATE TABLE withdrawn_calls (
    room TEXT, seq INTEGER, member TEXT, body TEXT NOT NULL, PRIMARY KEY (room, seq, member)
) WITHOUT ROWID;
CREATE TABLE withdrawn_keys (room TEXT, key TEXT, body TEXT NOT NULL, PRIMARY KEY (room, key)) WITHOUT ROWID;
