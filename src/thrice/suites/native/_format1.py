"""The identifiers that run format 1 recorded for bundled components.

Release 0.1.0 derived these values from its source files. They are now opaque constants that occupy the same positions
in the task hashes, so that a task whose components are all at version 1 has the hashes that are stored in existing
runs. Never edit them: a change of behaviour increments the component's `version`, and a new component needs no entry.
"""

SERVICE_KIT_ID = "adabf4a69fe318af352ebb817bfd1ca6d7a645a96aa6ee16c1dfa663a4449513"
WORKSPACE_TOOLS_ID = "b6631ceb1369a20878cca85d93e6b986bc1d8366756217c01ea3f9ef96f92a7f"
GRADING_ID = "e57624a2ab59fc6e2fd5eecd43c03032b03cfd859f2e756e8046de262baef577"

SERVICE_BASE_ID = "e264b044f94bf576e9c69ddea1a2c12dc439b76fca4f913c1b6a2ca023dc1555"
CHECK_BASE_ID = "6db0a7546ccf4d36027b8501175c799b13cc5dd84d7d5bbb478c35e538201fba"
MODEL_BASE_ID = "11b8f85c924366852ac5a4bf20670c04f3eb5ea7c6f0197786e06f120da683fe"
_APPROVALS = "c9733aa49732acc4d6a2f5b1d9f19aec44c2b3f8d3b7ed7138ce52de986414d5"

CLASS_IDS = {
    "check all_of": ["6fd27bfee5f0ba6f3d50b823d28f831e73c192ca04cd10714832c24505ff38d3"],
    "check any_of": ["6fd27bfee5f0ba6f3d50b823d28f831e73c192ca04cd10714832c24505ff38d3"],
    "check called": ["47230fb699a31d169f82e2bb40a8bd9d1760f560c58c336f60e8086cbd74e5b6"],
    "check changed": ["c8ac9a06b46ed013807634c724b2cec09b41b7bc17e82682f80121254aa05260"],
    "check command": ["989fda1353e7ef2d85f238b3f06c68827fc2ee51783b409515b86c687204edb9"],
    "check file": ["989fda1353e7ef2d85f238b3f06c68827fc2ee51783b409515b86c687204edb9"],
    "check media": ["573019b9927055deed6927937ec9790b87ff21ebfbee50c8145e6f289b76fee5"],
    "check not_called": ["47230fb699a31d169f82e2bb40a8bd9d1760f560c58c336f60e8086cbd74e5b6"],
    "check not_changed": ["c8ac9a06b46ed013807634c724b2cec09b41b7bc17e82682f80121254aa05260"],
    "check number": ["0859b162dac28dcb12b504b29b5f81e294762c81deac6f508f648f723d45c40e"],
    "check ocr": ["573019b9927055deed6927937ec9790b87ff21ebfbee50c8145e6f289b76fee5"],
    "check only_changes": ["c8ac9a06b46ed013807634c724b2cec09b41b7bc17e82682f80121254aa05260"],
    "check oracle": ["715bf82f874336579a886249e8b6a50ce3a9575547eb32fc5f9630b602c56037"],
    "check order": ["47230fb699a31d169f82e2bb40a8bd9d1760f560c58c336f60e8086cbd74e5b6"],
    "check recovered": ["47230fb699a31d169f82e2bb40a8bd9d1760f560c58c336f60e8086cbd74e5b6"],
    "check reply": ["0859b162dac28dcb12b504b29b5f81e294762c81deac6f508f648f723d45c40e"],
    "check rubric": ["0859b162dac28dcb12b504b29b5f81e294762c81deac6f508f648f723d45c40e"],
    "check similar": ["573019b9927055deed6927937ec9790b87ff21ebfbee50c8145e6f289b76fee5"],
    "check state": ["c8ac9a06b46ed013807634c724b2cec09b41b7bc17e82682f80121254aa05260"],
    "check visual": ["573019b9927055deed6927937ec9790b87ff21ebfbee50c8145e6f289b76fee5"],
    "service agents": ["9802a718eb46aacff6410ef0741db44b6545d9ff4c44012386b6baf7890666ae"],
    "service browser": ["d264eef2ba37fed859f364a8196174b35e86237a57ec938613f5239ad19f8303"],
    "service calendar": ["938578c5cc34d11a83adaf2a32f99769421390f4e03519ffbb199391e9da0940"],
    "service captions": ["84afdec3d45bd68ea5222cf99d743801c5d60730f0adc354651ccaa8db1956cb"],
    "service config": ["2b1bdd17a82ac5a554e7e1612c54f5bfbbc1fd44b31dbee3091a8dffbe32040d"],
    "service contacts": ["354b26f920af30225de8515dd1107bbfda8db95465d830947c9d391785b677b5"],
    "service crm": ["ba7c0f57019fd59444fb3023978ce8e50ccbc062d8b6c49f67bb8625a1787ae8"],
    "service cron": ["3f24e5083706f97f1cb42318b82fc6afe2870d84f64707a8188ec177b3d53204"],
    "service directory": ["347293db7f1d914628a6fb518593b9528dd76aa04a9bce6c20ffaf8b80bb8d78"],
    "service documents": ["e6c7cec35ecac56655fb10517efcdc65bf25a495872b5d2ce77a69caea49618a"],
    "service feeds": ["72a685be3a6ad8bc3427ab8792c3b5acbe6404c35f7554585c9ba21a155f53d1"],
    "service finance": ["1fd1f9a01d4a6da336d18eb401f9d82125b5bfb6ea2cba43fa2431ad7cf21f2a", _APPROVALS],
    "service helpdesk": ["ca89b62d90f42d9f8a68477477d069b693c3fc9f1e1f95715aa9eee623f7f833"],
    "service inventory": ["dce9977c0f612bdac89ad60f7abe1f22f520c78905d35ea1d893728bcd1bf99b", _APPROVALS],
    "service knowledge": ["1a5b8fe23ff821500027889df2f178703f26e1ac3cb350d9bf0a8e66f8387cb9"],
    "service mail": ["b42708264113f001418206cab3b26dbcb0e9d54e1ae9dcedeb0c2f58fcf7b34c"],
    "service memory": ["b4bf043ecfd9aa970391c3382fb19a30abee901baf123efda1f52821f8d9c3f5"],
    "service messages": ["a6ab952df00492f806360679f2e546f4f0161023c1155433a9068ec8b08d7ee7"],
    "service notes": ["6afa99047dbf6243e07956d2444b9832226c4da89de4b5716b52cb85d3294143"],
    "service ocr": ["169c552f5eb55536dd1fafd5009f96c1ebb0dd747ff9617e0e1228fa0858b7d7"],
    "service sessions": ["56a2cd55d4de91f2992575c57e873dba5f33276cf4e4ad2b23b999d814b5b0ef"],
    "service skills": ["a35981d834a6caca51bda05a268e113650add3f82a0fc81433c44f985726438b"],
    "service todo": ["f8c0626ffc159098e1661f32f89d2563ae9519425b4ca9e08907c28773940d18"],
    "service web": ["889a36c45a5c99118b55b03335541a7a1d256c8e3592877bc7f91b197f39589d"],
}
"""By component name: the identifiers of the class and of its private base classes, in method resolution order."""
